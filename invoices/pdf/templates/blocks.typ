// The page, and the parts that several forms share. Every value in `data` is a string and is shown as one.
#let data = json(bytes(sys.inputs.data))
#let muted = luma(80)
#let small(body) = text(size: 8pt, fill: muted, body)

// A long run with no spaces would leave its cell, so it may break anywhere. An empty box allows that without
// putting a character into the text that a reader copies.
#let wrapped(value) = {
  show regex("\S{22,}"): run => run.text.clusters().map(text).join(box())
  value
}

#let form(body) = {
  let stamp = data.at("stamp", default: "")
  set document(title: data.title)
  set text(font: ("Libertinus Serif", ..data.more_fonts), size: 10pt, lang: data.language, ligatures: false, hyphenate: false)
  set par(leading: 0.5em, spacing: 0.9em)
  set table(stroke: 0.5pt, inset: (x: 4pt, y: 4.5pt))
  set page(
    paper: "a4",
    margin: (left: 20mm, right: 14mm, top: 16mm, bottom: 20mm),
    footer: context if counter(page).final().first() > 1 {
      let title = data.title.clusters()
      small[#title.slice(0, calc.min(title.len(), 90)).join() #h(1fr) #counter(page).display("1 / 1", both: true)]
    },
    foreground: if stamp != "" {
      let ink = rgb(190, 0, 0, 90)
      rotate(-30deg, box(stroke: 4pt + ink, inset: 16pt, text(size: 56pt, weight: "bold", fill: ink, stamp)))
    },
  )
  body
}

#let heading-line = block(
  above: 1.8em, below: 1.1em, width: 100%, stroke: (bottom: 1.2pt), inset: (bottom: 7pt),
  text(size: 15pt, weight: "bold", wrapped(data.title)),
)

// Labels beside their values. A row with no value is left out.
#let facts(rows, width: 27mm) = grid(
  columns: (width, 1fr), column-gutter: 3mm, row-gutter: 0.95em,
  ..rows.filter(row => row.last() != "").map(((label, value)) => ([#label:], strong(wrapped(value)))).flatten(),
)

#let parties-in-rows() = data.parties.map(((label, details)) => (label, details.join(", ", default: "")))

#let parties-side-by-side() = grid(
  columns: (1fr, 1fr), column-gutter: 10mm,
  ..data.parties.map(((label, details)) => {
    let lines = details.map(wrapped).enumerate().map(((index, line)) => if index == 0 { strong(line) } else { line })
    [#small(upper(label)) \ #lines.join(linebreak())]
  }),
)

// A row stays on one page, unless it is so long that it might not fit on any.
#let table-row(cells, longest) = {
  cells.map(table.cell.with(breakable: longest.len() > 400 or longest.matches("\n").len() > 8))
}

#let items() = {
  let kept(cells) = if data.items.has_units { cells } else { cells.slice(0, 3) + cells.slice(4) }
  v(0.5em)
  table(
    columns: kept((auto, 1fr, auto, auto, auto, auto, auto)),
    align: kept((center, left, right, left, right, center, right)),
    table.header(..kept(data.items.columns).map(name => table.cell(align: center, fill: luma(240), strong(name)))),
    ..data.items.rows.map(row => {
      let description = [#wrapped(row.description)#if row.period != "" [\ #text(size: 9pt, row.period)]]
      let unit = context box(width: calc.min(measure(row.unit).width, 20mm), wrapped(row.unit))
      let cells = (row.index, description, row.quantity, unit, row.price, row.vat, row.amount)
      table-row(kept(cells), row.description + row.unit)
    }).flatten(),
  )
}

#let totals() = block(breakable: false, width: 100%, inset: (right: 4pt), align(right, grid(
  columns: 2, align: right, column-gutter: 6mm, row-gutter: 0.65em,
  ..data.totals.map(((label, value)) => (strong[#label:], strong(value))).flatten(),
)))

#let in-words() = [#data.in_words.first() \ #strong(data.in_words.last())]

#let signature(name) = grid(
  columns: (2fr, 3fr), column-gutter: 3mm, row-gutter: 3pt, align: center + bottom,
  ..([], wrapped(name)).map(body => block(width: 100%, stroke: (bottom: 0.5pt), inset: (bottom: 3pt), body)),
  small[подпись], small[расшифровка],
)

#let signatures() = block(above: 2.6em, breakable: false, grid(
  columns: data.signers.map(_ => (auto, 1fr)).flatten(), column-gutter: 4mm,
  ..data.signers.map(((role, name)) => (strong(role), signature(name))).flatten(),
))

#let both-sides() = block(above: 2em, grid(
  columns: (1fr, 1fr), column-gutter: 12mm, row-gutter: (0.8em, 2.2em, 1em),
  ..data.sides.map(side => strong(upper(side.label))),
  ..data.sides.map(side => [#wrapped(side.party) \ #side.role]),
  ..data.sides.map(side => grid.cell(align: bottom, breakable: false, signature(side.name))),
  ..data.sides.map(_ => small[М. П. (при наличии)]),
))

// Kept on one page if it fits on one, so that signatures never stand alone.
#let together(body) = layout(page => block(
  width: 100%, breakable: measure(body, width: page.width).height > 200mm, body,
))

#let payment(details: none) = grid(
  columns: (1fr, auto), column-gutter: 6mm,
  {
    par(strong(data.terms))
    details
    if data.purpose != none {
      block(width: 100%, stroke: 0.5pt, inset: 7pt)[#small(data.purpose.first()) \ #wrapped(data.purpose.last())]
    }
  },
  if data.qr != none {
    block(width: 44mm, breakable: false, align(center, stack(image(bytes(data.qr), width: 100%), small(data.scan))))
  },
)

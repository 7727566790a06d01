#import "blocks.typ": *
#show: form

#heading-line
#if data.subtitle != "" [#wrapped(data.subtitle) \ ]
#text(fill: muted, data.date)

#for section in data.sections {
  block(above: 1.6em, sticky: true, text(size: 12pt, weight: "bold", wrapped(section.title)))
  if section.text != "" { par(wrapped(section.text)) }
  if section.rows != () {
    let labelled = section.header == none
    let header = if not labelled { (table.header(..section.header.map(name => strong(wrapped(name)))),) }
    table(
      columns: section.widths.map(width => width * 1fr),
      fill: (column, row) => if (labelled and column == 0) or (not labelled and row == 0) { luma(240) },
      ..header,
      ..section.rows.map(row => table-row(row.map(wrapped), row.sum())).flatten(),
    )
  }
}

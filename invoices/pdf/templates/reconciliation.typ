#import "blocks.typ": *
#show: form

#let summary((label, debit, credit)) = (table.cell(colspan: 2, strong(label)), strong(debit), strong(credit), [], [])
#let head(body, ..span) = table.cell(align: center + horizon, fill: luma(240), ..span, strong(body))

#heading-line
#facts(data.references)

Стороны составили настоящий акт о том, что состояние взаимных расчётов по данным учёта следующее:

#table(
  columns: (auto, 1fr, auto, auto, 23mm, 23mm),
  align: (left, left, right, right, right, right),
  table.header(
    head(rowspan: 2)[Дата], head(rowspan: 2)[Документ],
    head(colspan: 2)[По данным \ Исполнителя, #data.currency], head(colspan: 2)[По данным \ Заказчика, #data.currency],
    ..([Дебет], [Кредит], [Дебет], [Кредит]).map(name => head(box(width: 20mm, name))),
  ),
  ..summary(data.opening),
  ..data.entries.map(((day, document, debit, credit)) => {
    table-row((day, wrapped(document), debit, credit, [], []), document)
  }).flatten(),
  ..summary(data.turnover),
  ..summary(data.closing),
)
#together[
  #strong(wrapped(data.conclusion))

  #small[Услуги отражены по датам актов. Счета на оплату и услуги, по которым акт ещё не выставлен, в сверку не входят.]
  #both-sides()
]

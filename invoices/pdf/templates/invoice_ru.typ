#import "blocks.typ": *
#show: form

// Laid out like the payee's half of a payment order, which is where an accountant looks first.
#if data.account != none {
  let captioned(value, caption) = [#wrapped(value) #v(0.7em, weak: true) #small(caption)]
  table(
    columns: (1fr, 1fr, 16mm, 52mm),
    table.cell(colspan: 2, rowspan: 2, captioned(data.account.bank, "Банк получателя")),
    [БИК], wrapped(data.account.bik),
    [Сч. №], wrapped(data.account.corr_account),
    [ИНН #wrapped(data.payee.inn)], [КПП #wrapped(data.payee.kpp)],
    table.cell(rowspan: 2)[Сч. №], table.cell(rowspan: 2, wrapped(data.account.number)),
    table.cell(colspan: 2, captioned(data.payee.name, "Получатель")),
  )
}

#heading-line
#facts(parties-in-rows() + data.references)
#items()
#together[
  #totals()
  #in-words()
  #line(length: 100%, stroke: 1.2pt)
  #payment()
  #signatures()
]

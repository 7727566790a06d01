#import "blocks.typ": *
#show: form

#heading-line
#parties-side-by-side()
#v(0.5em)
#facts(data.references, width: auto)
#items()
#together[
  #totals()
  #line(length: 100%, stroke: 1.2pt)
  #payment(details: if data.purpose != none {
    facts(width: auto, (
      ("Payee", data.payee.name),
      ("Account", data.account.number),
      ("Bank", data.account.bank),
      ("Bank code (BIK)", data.account.bik),
      ("Correspondent account", data.account.corr_account),
    ))
  })
]

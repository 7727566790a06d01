#import "blocks.typ": *
#show: form

#heading-line
#facts(data.references)
#items()
#together[
  #totals()
  #in-words()

  Перечисленные услуги оказаны полностью и в срок. Заказчик не имеет претензий к их объёму, качеству и срокам.
  #line(length: 100%, stroke: 1.2pt)
  #both-sides()
]

#import "blocks.typ": *
#show: form

#heading-line
#facts(data.references)
#items()
#together[
  #totals()
  #in-words()

  #data.statement
  #line(length: 100%, stroke: 1.2pt)
  #both-sides()
]

#import "blocks.typ": *
#show: form

#heading-line
#if data.language == "ru" {
  facts(parties-in-rows() + data.references)
} else {
  parties-side-by-side()
  v(0.5em)
  facts(data.references, width: auto)
}
#items()
#together[
  #totals()
  #if data.language == "ru" [
    #in-words()
    #line(length: 100%, stroke: 1.2pt)
    #signatures()
  ]
]

# Not in the paper: does the KG help, and does attention suppress false triples?
datasets: [lastfm]
models: [RMCENPlus, RMCEN]
seeds: 3
changes:
  - kg: none
  - kg: shuffled
  - false_triples: 0.25
  - false_triples: 0.5
  - false_triples: 1.0

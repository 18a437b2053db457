package notice

// NoQueryLog is the code of a notice that a bundle keeps for those who read requests from it.
const NoQueryLog = "no-query-log"

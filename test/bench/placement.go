package main

func init() { register("placement", func(b *B) []Figure { return runParts(b, placementParts) }) }

// placementParts are the parts of the placement benchmark. Each adds itself from its own file.
var placementParts = map[string]func(*B) []Figure{}

package main

import (
	"maps"
	"os"
	"slices"
	"strings"
)

func init() { register("placement", benchPlacement) }

// placementParts are the parts of the placement benchmark. Each adds itself from its own file.
var placementParts = map[string]func(*B) []Figure{}

// benchPlacement runs every part, or with PART=NAME just one.
func benchPlacement(b *B) []Figure {
	names := slices.Sorted(maps.Keys(placementParts))
	if part := os.Getenv("PART"); placementParts[part] != nil {
		names = []string{part}
	} else if part != "" {
		b.Fatalf("PART=%s is not one of: %s", part, strings.Join(names, ", "))
	}
	var figures []Figure
	for _, name := range names {
		figures = append(figures, placementParts[name](b)...)
	}
	return figures
}

// Package packing says what it costs the cluster to put a pod on a node.
package packing

// Resources is an amount of what packing looks at.
type Resources struct {
	MilliCPU, Memory, GPUs int64
}

// Minus returns what is left of r after other.
func (r Resources) Minus(other Resources) Resources {
	return Resources{r.MilliCPU - other.MilliCPU, r.Memory - other.Memory, r.GPUs - other.GPUs}
}

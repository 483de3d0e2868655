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

// Holds reports whether request fits in r.
func (r Resources) Holds(request Resources) bool {
	return request.MilliCPU <= r.MilliCPU && request.Memory <= r.Memory && request.GPUs <= r.GPUs
}

// usableGPUs is how many of r's GPUs would get the CPU and memory that each GPU of shape has.
func (r Resources) usableGPUs(shape Resources) float64 {
	usable := float64(r.GPUs)
	if shape.MilliCPU > 0 {
		usable = min(usable, float64(r.MilliCPU)*float64(shape.GPUs)/float64(shape.MilliCPU))
	}
	if shape.Memory > 0 {
		usable = min(usable, float64(r.Memory)*float64(shape.GPUs)/float64(shape.Memory))
	}
	return max(usable, 0)
}

// Node is a node's resources.
type Node struct {
	Allocatable, Free Resources
}

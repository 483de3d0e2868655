package packing

import "math"

// window is how many GPU pods a Mix remembers. It bounds the work of scoring, and still shows a
// shape that one pod in a few hundred has.
const window = 1024

// Mix is the latest GPU pods, which stand for those to come. The zero value has seen none.
type Mix struct {
	// arrivals is a ring, and seen counts all that it ever held.
	arrivals []arrival
	seen     int
	total    Resources
}

type arrival struct {
	request Resources
	pool    string
}

// Observe learns of a pod, which may use the nodes of the named pool. Call it once for each pod,
// whether or not that finds a place.
func (m *Mix) Observe(request Resources, pool string) {
	if request.GPUs <= 0 {
		return
	}
	if len(m.arrivals) < window {
		m.arrivals = append(m.arrivals, arrival{})
	}
	oldest := &m.arrivals[m.seen%window]
	m.total = m.total.Minus(oldest.request.Minus(request))
	*oldest = arrival{request, pool}
	m.seen++
}

// Strands reports whether a pod without GPUs would leave one more of a node's free GPUs short of the
// CPU or memory that the average GPU pod needs. Until there has been one, a GPU needs its share of the node.
func (m *Mix) Strands(request Resources, node Node) bool {
	if node.Free.GPUs <= 0 || request.GPUs > 0 {
		return false
	}
	shape := m.total
	if shape.GPUs == 0 {
		shape = node.Allocatable
	}
	return math.Floor(node.Free.Minus(request).usableGPUs(shape)) < math.Floor(node.Free.usableGPUs(shape))
}

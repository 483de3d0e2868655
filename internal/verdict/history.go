package verdict

import (
	"iter"
	"slices"
	"time"
)

// span is what was counted in a stretch of time.
type span struct {
	// from is the earliest time at which any of the candidate's calls may have been answered.
	from              time.Duration
	candidate, stable Counts
	// calm is the part of stable that fell in no shared outage.
	calm Counts
	// expected is the errors that the candidate would have had, had it failed as stable did at each
	// moment. Unlike the two totals, it isn't misled when the weight changes during an outage.
	expected float64
	// pairs is the calls that both versions answered at the same time.
	pairs pairs
	// unretried is the candidate's errors that the mesh does not retry.
	unretried int64
	// stall is the most errors that one candidate pod had within stallLength.
	stall int64
	// stableStall is the same for a stable pod, outside shared outages.
	stableStall int64
	// rounds is how many rounds of readings this spans, and failing how many had candidate errors.
	rounds, failing int
	// failedAt is when the first of those errors was read.
	failedAt time.Duration
	// failingSeconds is how many seconds had candidate errors, and stableSeconds how many had stable ones.
	failingSeconds, stableSeconds int
}

func (s *span) add(o *span) {
	s.from = min(s.from, o.from)
	if o.failing > 0 && (s.failing == 0 || o.failedAt < s.failedAt) {
		s.failedAt = o.failedAt
	}
	s.candidate, s.stable = s.candidate.plus(o.candidate), s.stable.plus(o.stable)
	s.calm = s.calm.plus(o.calm)
	s.expected += o.expected
	s.pairs.add(o.pairs)
	s.unretried += o.unretried
	s.stall, s.stableStall = max(s.stall, o.stall), max(s.stableStall, o.stableStall)
	s.rounds += o.rounds
	s.failing += o.failing
	s.failingSeconds += o.failingSeconds
	s.stableSeconds += o.stableSeconds
}

// spansPerSize sets how closely some window fits a fault of any age: to within a fifth.
const spansPerSize = 10

// history is a whole release, oldest first, in spans that double in length with their age. A day takes about 170.
type history []span

func (h *history) push(round span) {
	spans := append(*h, round)
	for last := len(spans) - 1; last >= spansPerSize+1; {
		oldest := last - spansPerSize - 1
		if spans[oldest].rounds != spans[last].rounds {
			break
		}
		spans[oldest].add(&spans[oldest+1])
		spans, last = slices.Delete(spans, oldest+1, oldest+2), oldest
	}
	*h = spans
}

// forgetCandidate leaves only stable's calls.
func (h history) forgetCandidate() {
	for i, s := range h {
		h[i] = span{from: s.from, stable: s.stable, calm: s.calm, stableStall: s.stableStall, stableSeconds: s.stableSeconds, rounds: s.rounds}
	}
}

// windows yields ever longer stretches that end now. Each is valid until the next.
func (h history) windows() iter.Seq[*span] {
	return func(yield func(*span) bool) {
		window := span{from: never}
		for i := len(h) - 1; i >= 0; i-- {
			if window.add(&h[i]); !yield(&window) {
				return
			}
		}
	}
}

// shortest returns the shortest window that is enough, or else the longest.
func (h history) shortest(enough func(*span) bool) span {
	window := span{from: never}
	for i := len(h) - 1; i >= 0; i-- {
		if window.add(&h[i]); enough(&window) {
			break
		}
	}
	return window
}

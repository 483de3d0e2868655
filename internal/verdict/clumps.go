package verdict

import "time"

const (
	// maxClump is the most errors that are taken to come together: those of a request tried nine times, and of storms of such.
	maxClump = 16
	// assumedErrors is the weight, in errors, of assuming that until stable shows otherwise.
	assumedErrors = 20
	// longerRetries allows for retries that are spread over more than a second.
	longerRetries = 4
)

// clumps measures how many of stable's errors come together, from how much their number jumps from
// one second to the next. For independent errors, the mean squared jump is twice the mean number.
type clumps struct {
	until             time.Duration
	current, previous int64
	errors, squares   float64
}

func (c *clumps) add(now time.Duration, errors int64) {
	c.current += errors
	if now < c.until {
		return
	}
	jump, both := float64(c.current-c.previous), float64(c.current+c.previous)
	// An outage's edge counts as no more than the largest clumps would, and so is outweighed in time.
	c.squares += min(jump*jump, maxClump*both)
	c.errors += both
	c.until, c.previous, c.current = now+time.Second, c.current, 0
}

func (c *clumps) size() float64 {
	return min(maxClump, (longerRetries*c.squares+2*assumedErrors*maxClump)/(c.errors+2*assumedErrors))
}

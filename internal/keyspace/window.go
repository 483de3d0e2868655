package keyspace

import (
	"hash/fnv"
	"slices"
)

// Three digits give a release steps of 0.1%.
const slotDigits = 3

// Window is the users that a release sends to its candidate: a run of slots, where a key's slot is
// three of its digits in reverse. Reversed, the digit that varies fastest counts most, so even a few
// thousand consecutive ids fill a window evenly.
type Window struct {
	space       Space
	skip        int
	start, size int
}

// Window returns at most permille of all keys. For one seed, a larger window contains every smaller
// one. With besideUnits it leaves out the bucket's digits, so that it takes as much of every unit.
func (s Space) Window(seed string, permille int32, besideUnits bool) Window {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(seed))
	w := Window{space: s}
	w.start, w.size = int(hash.Sum32()>>8)%w.slots(), int(permille)*w.slots()/1000
	if besideUnits {
		w.skip = bucketDigits
	}
	return w
}

func (w Window) slots() int { return int(w.space * w.space * w.space) }

// Contains reports whether key is in the window. A malformed key never is.
func (w Window) Contains(key string) bool {
	digits, ok := w.space.lastDigits(key, w.skip+slotDigits)
	slot := 0
	for _, digit := range digits[w.skip:] {
		slot = slot*int(w.space) + digit
	}
	return ok && w.holds(slot)
}

func (w Window) holds(slot int) bool { return (slot-w.start+w.slots())%w.slots() < w.size }

// Pattern matches the window's keys. Beside units, buckets narrows it to those buckets; nil means all.
// The window must not be empty.
func (w Window) Pattern(buckets []int) string {
	slots := make([]bool, w.slots())
	for slot := range slots {
		slots[slot] = w.holds(slot)
	}
	head := w.space.head(slots)
	if w.skip == 0 {
		return w.space.caseless(head)
	}
	if buckets == nil {
		for bucket := range w.space.Buckets() {
			buckets = append(buckets, bucket)
		}
	}
	if slots[0] {
		return w.space.caseless("(?:" + head + ")?" + w.space.twoDigits(buckets) + w.space.orOneDigit(buckets))
	}
	return w.space.caseless(head + w.space.twoDigits(buckets))
}

// head matches the non-empty digit strings whose reversed ending selects a true slot. The last digit
// picks one of base equal parts of slots, the digit before it a part of that, and so on.
func (s Space) head(slots []bool) string {
	parts := slices.Collect(slices.Chunk(slots, len(slots)/int(s)))
	var branches []string
	for digit, part := range parts {
		if !slices.Contains(part, true) {
			continue
		}
		digits := []int{digit}
		for other := digit + 1; other < len(parts); other++ {
			if slices.Equal(parts[other], part) {
				digits, parts[other] = append(digits, other), nil
			}
		}
		before := s.anyPrefix()
		if len(part) > 1 {
			before = s.head(part)
			// A key may begin here if the zeros that it lacks lead to a true slot.
			if part[0] {
				before = "(?:" + before + ")?"
			}
		}
		branches = append(branches, before+s.class(digits))
	}
	return group(branches)
}

package invariant

import (
	"fmt"
	"slices"

	"github.com/usc-scheduler/usc/api/v1alpha1"
)

const buckets = 100

// user stands for the users of one bucket, as one service routes them. This file watches invariant 5.
type user struct {
	// now is a region or fenced, and home the last region.
	now, home string
	// asked are the regions that the map's spec has given them since they came there.
	asked []string
}

func (c *checker) applyUnitMap(unitMap *v1alpha1.UnitMap) {
	c.unitMap = unitMap
	c.checkReasons(unitMap.Name, unitMap.Status.Conditions)
	for bucket := range buckets {
		region := c.askedRegion(bucket)
		for _, s := range c.services {
			s.users[bucket].asked = slices.Compact(append(s.users[bucket].asked, region))
		}
	}
}

// askedRegion follows docs/units.md: a drain takes the highest buckets first, rounded up.
func (c *checker) askedRegion(bucket int) string {
	units := c.unitMap.Spec.Units
	for _, unit := range units {
		var low, high int
		if _, _ = fmt.Sscanf(string(unit.Buckets[0]), "%d-%d", &low, &high); bucket < low || bucket > high {
			continue
		}
		if (high-bucket)*100 < (high-low+1)*int(unit.DrainPercent) {
			return units[slices.IndexFunc(units, func(u v1alpha1.Unit) bool { return u.Name == unit.FailoverTo })].Region
		}
		return unit.Region
	}
	return ""
}

func (c *checker) followUsers(s *service) {
	var unasked, unfenced []int
	for bucket := range s.users {
		u := &s.users[bucket]
		was := u.now
		if u.now = s.table().pick(Caller{User: fmt.Sprintf("1000%02d", bucket)}).region(); u.now == fenced || u.now == u.home {
			continue
		}
		if u.home != "" && !slices.Contains(u.asked, u.now) {
			unasked = append(unasked, bucket)
		} else if u.home != "" && was != fenced {
			unfenced = append(unfenced, bucket)
		}
		u.home, u.asked = u.now, []string{c.askedRegion(bucket)}
	}
	if len(unasked) > 0 {
		c.violate(5, "%s moved the buckets %v to where no drain sends them", s.name, unasked)
	}
	if len(unfenced) > 0 {
		c.violate(5, "%s moved the buckets %v without a fence", s.name, unfenced)
	}
}

func (c *checker) surveyUnits(breach noter) {
	for _, a := range c.services {
		for _, b := range c.services {
			for bucket := range buckets {
				here, there := a.users[bucket].now, b.users[bucket].now
				if here != "" && here != fenced && there != fenced && here < there {
					breach(5, "%s served users in %s while %s served them in %s", a.name, here, b.name, there)
				}
			}
		}
	}
}

package units

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"pgregory.net/rapid"

	"github.com/usc-scheduler/usc/api/v1alpha1"
	"github.com/usc-scheduler/usc/internal/seeded"
)

const delay = 12 * time.Second

// cluster is a map with one service, whose routes follow it only when told to.
type cluster struct {
	*v1alpha1.UnitMap
	Facts
	now  time.Time
	last Step
}

func newCluster(unitMap *v1alpha1.UnitMap) *cluster {
	c := &cluster{UnitMap: unitMap, now: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC), Facts: Facts{
		Delay: delay,
		Nodes: map[string]Nodes{"east": {4, 4}, "north": {4, 4}},
		Services: []Service{{Context: "shop/pay", Units: []v1alpha1.UnitCapacity{
			{Name: "east", Location: v1alpha1.Location{Region: "shanghai"}, Capacity: 600}, {Name: "north", Location: v1alpha1.Location{Region: "beijing"}, Capacity: 400},
		}}},
	}}
	c.run(0)
	return c
}

func (c *cluster) after(span time.Duration) {
	c.now = c.now.Add(span)
	c.last = Advance(c.UnitMap, c.Facts, c.now)
	c.Status = c.last.Status
}

// run lets time pass by the second, with routes that follow at once.
func (c *cluster) run(span time.Duration) {
	for end := c.now.Add(span); !c.now.After(end); {
		c.after(time.Second)
		c.Services[0].Revision = c.Status.Routing.Revision
		c.after(0)
	}
}

func (c *cluster) expect(t *testing.T, reason, homeOf59 string) {
	t.Helper()
	if home := homesOf(t, c.UnitMap, "59"); c.last.Ready.Reason != reason || home != homeOf59 {
		t.Fatalf("got %s (%s) with user 59 in %s; want %s and %s", c.last.Ready.Reason, c.last.Ready.Message, home, reason, homeOf59)
	}
}

func TestTheFenceCountsFromWhenEveryServiceHasIt(t *testing.T) {
	c := newCluster(parse(t, china))
	c.Spec.Units[0].DrainPercent = 50
	c.after(0)
	trace := c.Status.Routing.Traceparent
	if fence := c.Status.Routing.Fence; !slices.Equal(fence.Buckets, []string{"30-59"}) || fence.Keys != nil || fence.Keyless {
		t.Fatalf("fenced %+v", fence)
	}
	c.after(delay + time.Second)
	c.expect(t, "Fencing", "east")

	c.Services[0].Revision = c.Status.Routing.Revision
	c.after(0)
	c.after(c.last.RecheckIn - time.Millisecond)
	c.expect(t, "Fencing", "east")
	c.after(time.Millisecond)
	c.expect(t, "Propagating", "north")
	c.run(0)
	c.expect(t, "Drained", "north")

	want := []v1alpha1.Receiver{{Context: "shop/pay", Unit: "north", Capacity: 400, Needed: 700}}
	if !slices.Equal(c.Status.Receivers, want) || c.Status.Routing.Traceparent != trace || c.last.RecheckIn != 0 {
		t.Errorf("got %+v, trace %s, recheck %s; want %+v, %s, none", c.Status.Receivers, c.Status.Routing.Traceparent, c.last.RecheckIn, want, trace)
	}
}

func TestAStuckServiceDelaysAnEvacuationOnlySoLong(t *testing.T) {
	c := newCluster(parse(t, china))
	c.Spec.Units[0].DrainPercent = 100
	for c.after(0); c.last.RecheckIn > 0; {
		c.after(c.last.RecheckIn)
	}
	c.expect(t, "Propagating", "north")
}

func TestUsersAreNotMovedToAUnitWithoutPodsUnlessForced(t *testing.T) {
	c := newCluster(parse(t, china))
	c.Services[0].Units[1].Capacity = 0
	c.Spec.Units[0].DrainPercent = 100
	c.run(time.Minute)
	c.expect(t, "ReceiverNotReady", "east")
	if !strings.Contains(c.last.Ready.Message, "shop/pay has a ready capacity of 0 in north") || c.Status.Routing.Fence != nil || c.Status.Routing.Units[0].Share != 0 {
		t.Errorf("want the service named, no fence, and new pods going north: %s, %+v", c.last.Ready.Message, c.Status.Routing)
	}
	c.Spec.Force = true
	c.run(time.Minute)
	c.expect(t, "Drained", "north")
}

func automatic(t *testing.T) *cluster {
	return newCluster(parse(t, china+"failover: Automatic"))
}

func TestFailoverIgnoresBlipsAndServices(t *testing.T) {
	c := automatic(t)
	c.Services[0].Units[0].Capacity = 0
	for range 5 {
		c.Nodes["east"] = Nodes{0, 4}
		c.run(25 * time.Second)
		c.Nodes["east"] = Nodes{2, 4}
		c.run(time.Minute)
		c.expect(t, "InForce", "east")
	}
}

func TestFailbackWaitsForAStablePeriodAndForPods(t *testing.T) {
	c := automatic(t)
	c.Nodes["east"] = Nodes{1, 4}
	c.run(time.Minute)
	c.expect(t, "FailedOver", "north")

	for range 3 {
		c.Nodes["east"] = Nodes{4, 4}
		c.run(9 * time.Minute)
		c.Nodes["east"] = Nodes{2, 4}
		c.run(0)
		c.expect(t, "FailedOver", "north")
	}

	c.Nodes["east"], c.Services[0].Units[0].Capacity = Nodes{3, 4}, 100
	c.run(11 * time.Minute)
	c.expect(t, "ReceiverNotReady", "north")
	c.Services[0].Units[0].Capacity = 400
	c.run(time.Minute)
	c.expect(t, "InForce", "east")
}

func TestNobodyFailsOverToAUnitThatIsDown(t *testing.T) {
	c := automatic(t)
	c.Nodes = map[string]Nodes{}
	c.run(5 * time.Minute)
	c.expect(t, "NoRefuge", "east")
}

func TestDrainingARefugeSendsNobodyBackToAFailedUnit(t *testing.T) {
	c := automatic(t)
	c.Nodes["east"] = Nodes{1, 10}
	c.run(time.Minute)
	c.Spec.Units[1].DrainPercent = 100
	c.run(time.Minute)
	c.expect(t, "NoRefuge", "north")
}

func TestAMistypedRegionMovesNobody(t *testing.T) {
	c := newCluster(parse(t, china))
	c.Spec.Units[0].Region = "shangai"
	c.run(time.Minute)
	c.expect(t, "ReceiverNotReady", "former-0")
	c.Spec.Units[0].Region = "shanghai"
	c.run(0)
	c.expect(t, "InForce", "east")
}

func TestAFailoverLeavesOtherMovesWaiting(t *testing.T) {
	c := automatic(t)
	c.Spec.Units[1].Buckets = []v1alpha1.Text{"60-69"}
	c.Spec.Units = append(c.Spec.Units, v1alpha1.Unit{Name: "south", Location: v1alpha1.Location{Region: "shenzhen"}, Users: v1alpha1.Users{Buckets: []v1alpha1.Text{"70-99"}}, FailoverTo: "east"})
	c.Nodes["south"], c.Nodes["east"] = Nodes{4, 4}, Nodes{0, 4}
	c.run(2 * time.Minute)
	c.expect(t, "ReceiverNotReady", "north")
	if got := homesOf(t, c.UnitMap, "99", "vip", ""); got != "north north north" || c.Status.Routing.Fence != nil {
		t.Errorf("got %s, and the fence %v", got, c.Status.Routing.Fence)
	}
}

func TestADrainNamesAServiceThatIgnoresIt(t *testing.T) {
	c := newCluster(parse(t, china))
	c.Spec.Units[0].DrainPercent, c.Outside = 100, []string{"shop/cart"}
	c.run(time.Minute)
	c.expect(t, "NotFollowed", "north")
}

func TestUsersReturnAtOnceIfTheirRefugeFails(t *testing.T) {
	c := automatic(t)
	c.Nodes["east"] = Nodes{0, 4}
	c.run(time.Minute)
	c.Nodes = map[string]Nodes{"east": {4, 4}, "north": {0, 4}}
	c.run(time.Minute)
	if got := homesOf(t, c.UnitMap, "59", "60"); got != "east east" {
		t.Errorf("got %s", got)
	}
}

// TestNoUserIsEverWrittenInTwoUnits runs random histories with services that follow late, and proxies
// that hold each table for as long as they may.
func TestNoUserIsEverWrittenInTwoUnits(t *testing.T) {
	type held struct {
		table *Table
		until time.Time
	}
	base := parse(t, china+"failover: Automatic\nfailbackAfter: 40s")
	seeded.Check(t, func(t *rapid.T) {
		c := newCluster(base.DeepCopy())
		c.Services = append(c.Services, c.Services[0])
		first, _ := InForce(c.UnitMap)
		current, old := []*Table{first, first}, []held{}
		behindSince := []time.Time{c.now, c.now}
		follow := func(i int) {
			table, _ := InForce(c.UnitMap)
			old = append(old, held{current[i], c.now.Add(delay)})
			current[i], c.Services[i].Revision, behindSince[i] = table, table.Revision, c.now
		}

		for range 120 {
			changeSomething(t, c)
			c.after(time.Duration(rapid.IntRange(0, 5000).Draw(t, "ms")) * time.Millisecond)
			if again := Advance(c.UnitMap, c.Facts, c.now); !equality.Semantic.DeepEqual(again.Status.Routing.Units, c.Status.Routing.Units) {
				t.Fatalf("a restart changes the assignment: %+v", again.Status.Routing)
			}
			for i := range current {
				if rapid.Bool().Draw(t, "follows") || c.now.Sub(behindSince[i]) > delay {
					follow(i)
				}
			}
			old = slices.DeleteFunc(old, func(h held) bool { return !h.until.After(c.now) })
			live := slices.Clone(current)
			for _, h := range old {
				live = append(live, h.table)
			}
			for _, key := range []string{"", "vip", "1001", "1", "30", "59", "60", "85", "99"} {
				if places := writtenIn(live, key); len(places) > 1 {
					t.Fatalf("%q can be written in %v", key, places)
				}
			}
		}
	})
}

func changeSomething(t *rapid.T, c *cluster) {
	before := c.Spec.DeepCopy()
	unit := &c.Spec.Units[rapid.IntRange(0, 1).Draw(t, "unit")]
	switch rapid.IntRange(0, 30).Draw(t, "change") {
	case 5, 6:
		unit.DrainPercent = rapid.SampledFrom([]int32{0, 0, 30, 100}).Draw(t, "percent")
	case 7:
		edge := rapid.IntRange(1, 99).Draw(t, "edge")
		c.Spec.Units[0].Buckets, c.Spec.Units[1].Buckets = []v1alpha1.Text{v1alpha1.Text("0-" + strconv.Itoa(edge-1))}, []v1alpha1.Text{v1alpha1.Text(strconv.Itoa(edge) + "-99")}
	case 8:
		c.Spec.Units[0].Keys, c.Spec.Units[1].Keys = c.Spec.Units[1].Keys, c.Spec.Units[0].Keys
	case 9:
		unit.Keys = nil
	case 10:
		c.Spec.DefaultUnit = unit.Name
	case 11:
		unit.Region = rapid.SampledFrom([]string{"shanghai", "beijing", "shenzhen"}).Draw(t, "region")
	case 14:
		c.Spec.Force = !c.Spec.Force
	case 12, 13:
		c.Nodes[unit.Name] = Nodes{rapid.SampledFrom([]int{0, 4}).Draw(t, "ready"), 4}
	}
	if len(Validate(&c.Spec)) > 0 {
		c.Spec = *before
	}
}

// writtenIn returns the regions where any of the tables accepts a key's writes.
func writtenIn(tables []*Table, key string) []string {
	var regions []string
	for _, table := range tables {
		if region := table.Units[table.OfKey(key)].Region; !table.Fenced(key) && !slices.Contains(regions, region) {
			regions = append(regions, region)
		}
	}
	return regions
}

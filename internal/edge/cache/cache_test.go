package cache

import (
	"bytes"
	"fmt"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"

	"github.com/usc-scheduler/usc/internal/edge/rules"
	"github.com/usc-scheduler/usc/internal/edge/wire"
)

var start = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

// disk is a cache with a clock that the test advances.
type disk struct {
	*Cache
	t    *testing.T
	file string
	time time.Time
	logs bytes.Buffer
}

func newDisk(t *testing.T) *disk {
	return openDisk(t, filepath.Join(t.TempDir(), "a site?#", "cache.db"))
}

func openDisk(t *testing.T, file string) *disk {
	d := &disk{t: t, file: file, time: start}
	d.open()
	t.Cleanup(func() { _ = d.Close() })
	return d
}

func (d *disk) open() {
	d.t.Helper()
	opened, err := Open(d.file, func() time.Time { return d.time }, slog.New(slog.NewTextHandler(&d.logs, nil)))
	d.must(err)
	d.Cache = opened
}

func (d *disk) restart() {
	d.t.Helper()
	d.must(d.Close())
	d.open()
}

func (d *disk) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

func encode(name string, generation int64) rules.Encoded {
	encoded, _ := proto.Marshal(&wire.Context{Namespace: "shop", Name: name, Generation: generation, Problem: strings.Repeat("x", 200)})
	return encoded
}

func put(generation int64, names ...string) *wire.Update {
	update := &wire.Update{Current: true}
	for _, name := range names {
		update.Put = append(update.Put, encode(name, generation))
	}
	return update
}

func (d *disk) generations() map[string]int64 {
	d.t.Helper()
	generations := map[string]int64{}
	for _, encoded := range d.Rules().Contexts {
		context, err := encoded.Decode()
		d.must(err)
		generations[context.Name] = context.Generation
	}
	return generations
}

func (d *disk) holds(want map[string]int64) {
	d.t.Helper()
	if diff := cmp.Diff(want, d.generations()); diff != "" {
		d.t.Fatal(diff)
	}
}

func (d *disk) count(table string) (rows int) {
	d.t.Helper()
	d.must(d.db.QueryRow("SELECT count(*) FROM " + table).Scan(&rows))
	return rows
}

func TestRulesOutliveARestartAndNeverExpire(t *testing.T) {
	d := newDisk(t)
	d.must(d.Apply(put(1, "pay", "cart", "gone")))
	update := put(2, "pay")
	update.Drop = []uint64{encode("pay", 1).Version(), encode("gone", 1).Version()}
	d.must(d.Apply(update))
	d.time = start.Add(10 * time.Second)
	d.must(d.Apply(&wire.Update{Current: true}))

	d.time = start.AddDate(1, 0, 0)
	d.restart()
	d.holds(map[string]int64{"pay": 2, "cart": 1})
	d.must(d.Apply(&wire.Update{Put: [][]byte{encode("part", 1)}}))
	if confirmed := d.Rules().Confirmed; !confirmed.Equal(start.Add(10 * time.Second)) {
		t.Errorf("the rules were confirmed at %v, and not by the last heartbeat", confirmed)
	}
}

func TestHistoryLastsThreeHours(t *testing.T) {
	d := newDisk(t)
	d.must(d.Apply(put(1, "still")))
	for hour := range int64(6) {
		d.time = start.Add(time.Duration(hour) * time.Hour)
		d.must(d.Apply(put(hour, "pay")))
	}
	d.time = d.time.Add(30 * time.Minute)
	d.must(d.Apply(&wire.Update{Current: true}))
	periods, err := d.History("shop/pay", 10)
	d.must(err)
	var generations []int64
	for _, period := range periods {
		context, _ := period.Encoded.Decode()
		generations = append(generations, context.GetGeneration())
	}
	if !slices.Equal(generations, []int64{5, 4, 3, 2}) || !periods[0].Until.IsZero() || d.count("rules") != 5 {
		t.Errorf("the history is %v, in %d rows", generations, d.count("rules"))
	}
	d.holds(map[string]int64{"pay": 5, "still": 1})
}

func TestHistoryIsBounded(t *testing.T) {
	d := newDisk(t)
	_, err := d.db.Exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?1)
		INSERT INTO rules SELECT 'shop/busy', i, x'00', 0, ?2 - i FROM n`, maxHistory+50, start.UnixMicro())
	d.must(err)
	d.must(d.Apply(put(1, "pay")))
	if rows := d.count("rules"); rows != maxHistory+1 {
		t.Errorf("%d rows are kept", rows)
	}
}

func TestDecisionsAreKeptOnceAndWithinABound(t *testing.T) {
	d := newDisk(t)
	_, err := d.db.Exec("PRAGMA synchronous = off")
	d.must(err)
	for i := range MaxDecisions + 5 {
		d.must(d.Record(&wire.Decision{Key: fmt.Sprint(i)}, "shop/pay", fmt.Sprint("revision-", i)))
	}
	d.must(d.Record(&wire.Decision{Key: "7"}, "shop/pay", ""))
	d.restart()
	kept, err := d.Decisions(d.LastDecision(), 2*MaxDecisions)
	d.must(err)
	if len(kept) != MaxDecisions || kept[0].Key != "5" || kept[MaxDecisions-1].Id != d.LastDecision() {
		t.Fatalf("%d are kept, from %v", len(kept), kept[0])
	}
	if d.count("revisions") != maxRevisions || d.Admitted("shop/pay", "revision-0") || !d.Admitted("shop/pay", "revision-1000") {
		t.Error("the latest revisions aren't the ones that are remembered")
	}

	last := d.LastDecision()
	d.must(d.ForgetDecisions(0, math.MaxInt64))
	d.must(d.Record(&wire.Decision{Key: "new"}, "shop/pay", ""))
	if d.count("decisions") != 1 || d.LastDecision() <= last {
		t.Errorf("%d are kept, and the id went from %d to %d", d.count("decisions"), last, d.LastDecision())
	}
}

func TestACacheOfVersion1Opens(t *testing.T) {
	content, err := os.ReadFile("testdata/v1.db")
	file := filepath.Join(t.TempDir(), "cache.db")
	if err != nil || os.WriteFile(file, content, 0o600) != nil {
		t.Fatal(err)
	}
	d := openDisk(t, file)
	d.holds(map[string]int64{"pay": 2})
	context, _ := d.Rules().Contexts["shop/pay"].Decode()
	resolved, err := rules.Resolve(context)
	d.must(err)
	if resolved.Refusal(map[string]string{"topology.kubernetes.io/region": "beijing", "env": "prod"}) != nil ||
		resolved.Refusal(map[string]string{"topology.kubernetes.io/region": "beijing"}) == nil || resolved.Units.OfKey("1260") != 1 {
		t.Errorf("the rules have changed their meaning: %v", context)
	}
	periods, _ := d.History("shop/pay", 10)
	decisions, _ := d.Decisions(d.LastDecision(), 10)
	if len(periods) != 2 || len(decisions) != 1 || decisions[0].Pod != "pay-1" || !d.Admitted("shop/pay", "live") || !d.Rules().Confirmed.Equal(start) {
		t.Errorf("it has %d periods and the decisions %v", len(periods), decisions)
	}
}

func TestACacheThatIsNewerOrInUseIsLeftAlone(t *testing.T) {
	d := newDisk(t)
	d.restart()
	if _, err := Open(d.file, time.Now, slog.Default()); err == nil || !strings.Contains(err.Error(), "another program has it open") {
		t.Errorf("a second agent got %v", err)
	}
	_, err := d.db.Exec("PRAGMA user_version = 2")
	d.must(err)
	d.must(d.Close())
	if _, err := Open(d.file, time.Now, slog.Default()); err == nil || !strings.Contains(err.Error(), "schema is version 2") {
		t.Errorf("an older agent got %v", err)
	}
	if _, err := os.Stat(d.file + ".corrupt"); err == nil {
		t.Error("it was set aside")
	}
}

package cache

import (
	"bufio"
	"bytes"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/usc-scheduler/usc/internal/edge/wire"
)

var many = func() (names []string) {
	for i := range 40 {
		names = append(names, fmt.Sprint("context-", i))
	}
	return names
}()

func all(generation int64) map[string]int64 {
	generations := map[string]int64{}
	for _, name := range many {
		generations[name] = generation
	}
	return generations
}

// With WRITE_TO set, the test binary is an agent that changes all contexts over and over, and prints
// each generation that it acknowledges. With FILE_LIMIT, the system lets no file grow past that size.
func TestMain(m *testing.M) {
	file := os.Getenv("WRITE_TO")
	if file == "" {
		os.Exit(m.Run())
	}
	if limit, _ := strconv.ParseUint(os.Getenv("FILE_LIMIT"), 10, 64); limit > 0 {
		if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: limit, Max: limit}); err != nil {
			panic(err)
		}
	}
	c, err := Open(file, time.Now, slog.Default())
	if err != nil {
		panic(err)
	}
	held, _ := c.Rules().Contexts["shop/"+many[0]].Decode()
	for generation := held.Generation + 1; generation < held.Generation+5000; generation++ {
		if c.Apply(put(generation, many...)) != nil {
			return
		}
		fmt.Println(generation)
	}
}

// write runs that agent until it stops, or kills it soon after it has acknowledged a few updates.
func write(t *testing.T, file string, kill bool, env ...string) (acknowledged int64) {
	t.Helper()
	agent := exec.CommandContext(t.Context(), os.Args[0])
	agent.Env, agent.Stderr = append(env, "WRITE_TO="+file), os.Stderr
	output, err := agent.StdoutPipe()
	if err != nil || agent.Start() != nil {
		t.Fatal("can't start the agent", err)
	}
	for lines, count := bufio.NewScanner(output), 0; lines.Scan(); count++ {
		acknowledged, _ = strconv.ParseInt(lines.Text(), 10, 64)
		if kill && count == 2 {
			time.AfterFunc(rand.N(10*time.Millisecond), func() { _ = agent.Process.Kill() })
		}
	}
	if err := agent.Wait(); (err != nil) != kill {
		t.Fatalf("the agent ended with %v", err)
	}
	return acknowledged
}

func TestKill9LosesNothingThatWasAcknowledged(t *testing.T) {
	file := filepath.Join(t.TempDir(), "cache.db")
	for range 10 {
		acknowledged := write(t, file, true)
		d := openDisk(t, file)
		stored := d.generations()[many[0]]
		if stored != acknowledged && stored != acknowledged+1 {
			t.Fatalf("generation %d was acknowledged, and %d is stored\n%s", acknowledged, stored, &d.logs)
		}
		d.holds(all(stored))
		d.must(d.Close())
	}
}

func TestAFullDiskLosesNothingThatWasAcknowledged(t *testing.T) {
	file := filepath.Join(t.TempDir(), "cache.db")
	acknowledged := write(t, file, false, "FILE_LIMIT=300000")
	if acknowledged == 0 || acknowledged > 100 {
		t.Fatalf("%d updates fitted", acknowledged)
	}
	if again := write(t, file, false, "FILE_LIMIT=1"); again != 0 {
		t.Fatalf("started on a disk without any room, the agent acknowledged %d", again)
	}
	openDisk(t, file).holds(all(acknowledged))
}

func TestAnUpdateThatDoesNotFitChangesNothingAndIsStoredLater(t *testing.T) {
	d := newDisk(t)
	d.must(d.Apply(put(1, many...)))
	_, err := d.db.Exec("PRAGMA max_page_count = 1")
	d.must(err)
	if err := d.Apply(put(2, many...)); err == nil || !strings.Contains(err.Error(), "full") {
		t.Fatalf("got %v", err)
	}
	d.holds(all(1))
	_, err = d.db.Exec("PRAGMA max_page_count = 1000")
	d.must(err)
	d.must(d.Apply(put(2, many...)))
	d.restart()
	d.holds(all(2))
}

func TestACorruptCacheIsSetAside(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"not a database": func([]byte) []byte { return bytes.Repeat([]byte("junk"), 2000) },
		"cut short":      func(file []byte) []byte { return file[:len(file)/2] },
		"a page is lost": func(file []byte) []byte { return slices.Concat(file[:4096], make([]byte, 4096), file[8192:]) },
		"a rule changed": func(file []byte) []byte { return bytes.ReplaceAll(file, []byte("xxxx"), []byte("xxxy")) },
		"schema changed": func(file []byte) []byte { return bytes.ReplaceAll(file, []byte("body "), []byte("bodz ")) },
	} {
		t.Run(name, func(t *testing.T) {
			d := newDisk(t)
			d.must(d.Apply(put(1, many...)))
			d.must(d.Close())
			content, err := os.ReadFile(d.file)
			d.must(err)
			d.must(os.WriteFile(d.file, damage(content), 0o600))

			d.open()
			if _, err := os.Stat(d.file + ".corrupt"); err != nil || !strings.Contains(d.logs.String(), "The cache is corrupt") {
				t.Errorf("%v; the log is: %s", err, &d.logs)
			}
			if len(d.Versions()) > 0 || !d.Rules().Confirmed.IsZero() {
				t.Error("the centre wouldn't send everything again")
			}
			d.must(d.Apply(put(2, "pay")))
			d.restart()
			d.holds(map[string]int64{"pay": 2})
		})
	}
}

func TestCorruptionUnderARunningAgentKeepsItsRules(t *testing.T) {
	d := newDisk(t)
	d.must(d.Apply(put(1, many...)))
	d.restart()
	content, err := os.ReadFile(d.file)
	d.must(err)
	d.must(os.WriteFile(d.file, bytes.Repeat([]byte{0xff}, len(content)), 0o600))
	_, err = d.db.Exec("PRAGMA shrink_memory")
	d.must(err)

	d.must(d.Record(&wire.Decision{Key: "offline"}, "shop/pay", ""))
	d.restart()
	d.holds(all(1))
	if d.count("decisions") != 1 || !strings.Contains(d.logs.String(), "The cache is corrupt") {
		t.Errorf("the log is: %s", &d.logs)
	}
}

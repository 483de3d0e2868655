// Package browser drives the `chromium` on PATH, by the DevTools protocol over a pipe.
package browser

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"time"
)

// patience bounds every wait, and is reached only by a failure.
const patience = time.Minute

// T is the part of testing.T that a Browser needs. Benchmarks have it too.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// Browser is one headless Chromium with an empty profile. It can resolve no name, so it reaches only loopback.
type Browser struct {
	t        T
	commands *os.File

	mu      sync.Mutex
	lastID  int
	answers map[int]chan message
	// complaints are each page's console errors and uncaught exceptions.
	complaints map[string][]string
}

type message struct {
	ID        int             `json:"id,omitempty"`
	SessionID string          `json:"sessionId,omitempty"`
	Method    string          `json:"method,omitempty"`
	Params    json.RawMessage `json:"params,omitempty"`
	Result    json.RawMessage `json:"result,omitempty"`
	Error     json.RawMessage `json:"error,omitempty"`
}

// Start starts a browser that ends with the test.
func Start(t T) *Browser {
	t.Helper()
	b := &Browser{t: t, answers: map[int]chan message{}, complaints: map[string][]string{}}
	profile, err := os.MkdirTemp("", "usc-chromium-")
	b.must(err)
	t.Cleanup(func() { _ = os.RemoveAll(profile) })
	args := []string{
		"--headless", "--remote-debugging-pipe", "--user-data-dir=" + profile, "--disable-gpu", "--disable-quic", "--no-first-run", "--hide-scrollbars",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-proxy-server",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // Chromium's own sandbox refuses root.
	}
	theirCommands, commands, err := os.Pipe()
	b.must(err)
	replies, theirReplies, err := os.Pipe()
	b.must(err)
	ctx, kill := context.WithCancel(context.Background())
	cmd := exec.CommandContext(ctx, "chromium", args...)
	cmd.ExtraFiles, b.commands = []*os.File{theirCommands, theirReplies}, commands
	t.Cleanup(kill)
	b.must(cmd.Start())
	_, _ = theirCommands.Close(), theirReplies.Close()
	t.Cleanup(func() {
		_ = commands.Close() // Chromium exits when its pipe closes.
		defer time.AfterFunc(10*time.Second, kill).Stop()
		_ = cmd.Wait()
	})
	go b.listen(replies)
	return b
}

func (b *Browser) listen(replies *os.File) {
	defer replies.Close()
	for reader := bufio.NewReader(replies); ; {
		line, err := reader.ReadBytes(0)
		var m message
		if err != nil || json.Unmarshal(line[:len(line)-1], &m) != nil {
			return
		}
		b.mu.Lock()
		if answer := b.answers[m.ID]; answer != nil {
			answer <- m
			delete(b.answers, m.ID)
		} else if isComplaint(m) {
			b.complaints[m.SessionID] = append(b.complaints[m.SessionID], string(m.Params))
		}
		b.mu.Unlock()
	}
}

func isComplaint(m message) bool {
	var event struct {
		Type  string
		Entry struct{ Level string }
	}
	_ = json.Unmarshal(m.Params, &event) // Other events have other fields.
	return m.Method == "Runtime.exceptionThrown" || m.Method == "Runtime.consoleAPICalled" && event.Type == "error" ||
		m.Method == "Log.entryAdded" && (event.Entry.Level == "error" || event.Entry.Level == "warning")
}

// try sends a command. Its parameters are a JSON object, as a format for args.
func (b *Browser) try(session, method, params string, args ...any) (json.RawMessage, error) {
	answer := make(chan message, 1)
	b.mu.Lock()
	b.lastID++
	b.answers[b.lastID] = answer
	line, err := json.Marshal(message{ID: b.lastID, SessionID: session, Method: method, Params: fmt.Appendf(nil, params, args...)})
	b.mu.Unlock()
	if err == nil {
		_, err = b.commands.Write(append(line, 0))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", method, err)
	}
	select {
	case m := <-answer:
		if m.Error != nil {
			return nil, fmt.Errorf("%s: %s", method, m.Error)
		}
		return m.Result, nil
	case <-time.After(patience):
		return nil, fmt.Errorf("%s: Chromium didn't answer", method)
	}
}

func (b *Browser) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatalf("%v", err)
	}
}

// quote writes text as a string of JSON and of JavaScript.
func quote(text string) string {
	quoted, _ := json.Marshal(text) // Strings always encode.
	return string(quoted)
}

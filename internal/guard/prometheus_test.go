package guard

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestANamespaceWaitsForOneQueryOfAnotherHoweverManyThatHas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // Its clock is simulated.
		p, err := newPrometheus("http://127.0.0.1", "")
		if err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		for range 10 * queriesPerSecond {
			go func() { _ = p.awaitTurn(ctx, "busy") }()
		}
		synctest.Wait()

		began := time.Now()
		err = p.awaitTurn(ctx, "quiet")
		if turns := time.Since(began).Seconds() * queriesPerSecond; err != nil || turns < 1.9 || turns > 2.1 {
			t.Errorf("it went after %.1f turns, want 2: %v", turns, err)
		}
	})
}

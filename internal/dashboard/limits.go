package dashboard

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/lru"
)

// The dashboard shares its process with admission and the controllers, so its work is bounded.
const (
	maxClients, maxClientsAUser = 256, 16
	requestsASecond, burst      = 10, 100
	drawsAtOnce                 = 4
	// Streams together spend at most one part in this many of the time drawing, until they are slowestUpdate apart.
	restRatio                    = 5
	fastestUpdate, slowestUpdate = 200 * time.Millisecond, 10 * time.Second
)

type limits struct {
	draws *semaphore.Weighted

	mu      sync.Mutex
	rates   *lru.Cache
	byUser  map[string]int
	clients int
}

func newLimits() *limits {
	return &limits{draws: semaphore.NewWeighted(drawsAtOnce), rates: lru.New(4 * maxClients), byUser: map[string]int{}}
}

// enter admits a request or a stream, or refuses it at once.
func (l *limits) enter(user string) (leave func(), err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	known, _ := l.rates.Get(user)
	limiter, ok := known.(*rate.Limiter)
	if !ok {
		limiter = rate.NewLimiter(requestsASecond, burst)
		l.rates.Add(user, limiter)
	}
	var cause string
	switch {
	case l.byUser[user] >= maxClientsAUser:
		cause = fmt.Sprintf("You have %d pages open, which is the limit.", maxClientsAUser)
	case l.clients >= maxClients:
		cause = fmt.Sprintf("This replica has %d pages open, which is the limit.", maxClients)
	case !limiter.Allow():
		cause = fmt.Sprintf("You may make %d requests a second.", requestsASecond)
	default:
		l.byUser[user]++
		l.clients++
		return func() { l.leave(user) }, nil
	}
	return nil, refusal(http.StatusTooManyRequests, metav1.StatusReasonTooManyRequests, "%s", cause)
}

func (l *limits) leave(user string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.clients--
	if l.byUser[user]--; l.byUser[user] == 0 {
		delete(l.byUser, user)
	}
}

// work waits for a turn to draw.
func (l *limits) work(ctx context.Context) (done func(), err error) {
	if err := l.draws.Acquire(ctx, 1); err != nil {
		return nil, fmt.Errorf("the dashboard is busy: %w", err)
	}
	return func() { l.draws.Release(1) }, nil
}

// rest is how long a stream waits after a drawing that took so long.
func (l *limits) rest(took time.Duration) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return min(max(took*restRatio*time.Duration(l.clients), fastestUpdate), slowestUpdate)
}

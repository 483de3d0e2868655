// Package edge serves the feed of edge sites on every replica, and keeps their status.
package edge

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/usc-scheduler/usc/internal/constraint"
	"github.com/usc-scheduler/usc/internal/edge/feed"
)

// +kubebuilder:rbac:groups=usc.io,resources=edgesites;schedulingcontexts;computeprofiles;unitmaps,verbs=get;list;watch
// +kubebuilder:rbac:groups=usc.io,resources=edgesites/status,verbs=update

const (
	heartbeat = 10 * time.Second
	patience  = 5 * time.Second
	// upkeep is how often a replica rereads its keys, and checks that its cache still follows the API server.
	upkeep = 30 * time.Second
)

// Config describes one replica's feed.
type Config struct {
	Address string
	// Namespace and Replica name this pod.
	Namespace, Replica string
	Aliases            constraint.Aliases
}

type server struct {
	address string
	feed    *feed.Feed
	mirror  *mirror
	keys    *keys
}

// Setup adds the feed to a manager.
func Setup(mgr ctrl.Manager, config Config) error {
	statuses := newStatusWriter(mgr, config)
	s := &server{
		address: config.Address,
		mirror:  newMirror(mgr.GetCache(), mgr.GetAPIReader(), config.Aliases),
		keys:    &keys{client: mgr.GetClient(), live: mgr.GetAPIReader(), namespace: config.Namespace},
	}
	s.feed = feed.New(feed.Options{AwaitFresh: s.mirror.awaitFresh, Changed: statuses.enqueue, Heartbeat: heartbeat, Patience: patience})
	s.mirror.feed, statuses.feed = s.feed, s.feed
	return errors.Join(mgr.Add(s), statuses.setup(mgr))
}

func (s *server) NeedLeaderElection() bool { return false }

// Start listens only once this replica knows every context, and has its keys.
func (s *server) Start(ctx context.Context) error {
	log := ctrl.Log.WithName("edge")
	if err := s.mirror.start(ctx); err != nil && ctx.Err() == nil {
		return fmt.Errorf("watching for the edge feed: %w", err)
	}
	refreshKeys := func(ctx context.Context) (bool, error) {
		err := s.keys.refresh(ctx)
		if err != nil {
			log.Error(err, "Can't load the edge feed's keys")
		}
		return err == nil, nil
	}
	if wait.PollUntilContextCancel(ctx, time.Second, true, refreshKeys) != nil {
		return nil
	}
	listener, err := net.Listen("tcp", s.address)
	if err != nil {
		return fmt.Errorf("--edge-bind-address: %w", err)
	}
	// These two run apart, as an API server that hangs would hold the second up behind the first.
	go wait.UntilWithContext(ctx, func(ctx context.Context) { _, _ = refreshKeys(ctx) }, upkeep)
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		// Heartbeats tell sites that they are current, which a replica that is cut off can't know.
		if s.feed.Streams() > 0 {
			if err := s.mirror.awaitFresh(ctx); err != nil && ctx.Err() == nil {
				log.Error(err, "Sending the edge sites to another replica")
				s.feed.Disconnect(err)
			}
		}
	}, upkeep)
	return s.feed.Serve(ctx, listener, s.keys.certificates)
}

package ops

import (
	"context"
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/remote"
)

func TestLookingForPeersWritesNothingIntoTheSession(t *testing.T) {
	w := running(t, 1, 1, "")
	w.add("w2")
	scope := w.join("w2").Scope
	delete(scope.Site.Hosts, "w1") // `node add` does not survey the other workers
	session, _ := w.survey()
	session.Forks, session.hosts, session.failures = 1, map[string]remote.Runner{}, map[string]error{}
	// A closed pool fails each visit before it dials.
	session.Connect = func(context.Context, remote.Target) (remote.Runner, error) { return nil, errors.New("it is off") }

	same(t, "the workers to visit", session.likelyPeers(scope.Site, "w2"), []string{"w1"})
	var peers []string
	for _, peer := range session.sources(t.Context(), scope) {
		peers = append(peers, peer.Name)
	}
	same(t, "the peers", peers, []string{"cp1"})
	same(t, "the visits that the session has noted", slices.Collect(maps.Keys(session.failures)), nil)
}

package adopt

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/preflight"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/render"
)

// TakeOver begins or refreshes kubejet's records on these hosts of an adopted cluster. The hosts' scripts rely on the records.
// A blank host gets them only if it is among the targets, and so is to join.
func TakeOver(ctx context.Context, s Survey, forks int, names, targets []string) error {
	if !s.Adopted() {
		return nil
	}
	return errors.Join(lists.InParallel(forks, lists.Unique(names), func(name string) error {
		seen := s.Hosts[name]
		ours := seen != nil && preflight.Untouchable(s.Site, name) == nil
		if !ours || seen.Blank() && !slices.Contains(targets, name) {
			return nil
		}
		_, err := s.Runners[name].Run(ctx, remote.Command{
			Name: "take-over", Script: render.Script("take-over"), Stdin: bytes.NewReader(render.JSON(s.Record)),
			Args: []string{string(s.Builder), s.rolesOf(name)},
		})
		return err
	})...)
}

// rolesOf are in the words of take-over.sh.
func (s Survey) rolesOf(name string) string {
	machine := s.Machines[name]
	has := map[string]bool{"plane": machine.ControlPlane, "etcd": s.HostEtcd && (machine.Etcd || machine.ControlPlane)}
	return strings.Join(lists.Filter([]string{"plane", "etcd"}, func(role string) bool { return has[role] }), " ")
}

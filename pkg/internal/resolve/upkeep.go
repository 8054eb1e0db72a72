package resolve

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/vars"
)

// Upkeep is how a node is taken out of service for an upgrade or a reboot.
func (s *Resolver) Upkeep(name string) (spec.Upkeep, error) {
	r := s.reader(name)
	upkeep := spec.Upkeep{
		Drain: r.drain(), SkipDrain: !r.Flag("drain_nodes"), AlwaysDrain: r.Flag("upgrade_node_always_cordon"),
		StayCordoned: !r.Flag("upgrade_node_uncordon_after_drain_failure"), GoOnUndrained: !r.Flag("upgrade_node_fail_if_drain_fails"),
		Before: spec.Hooks{Confirm: r.Flag("upgrade_node_confirm"), Pause: r.Duration("upgrade_node_pause_seconds")},
		After:  spec.Hooks{Confirm: r.Flag("upgrade_node_post_upgrade_confirm"), Pause: r.Duration("upgrade_node_post_upgrade_pause_seconds")},
	}
	upkeep.Before.Hooks, upkeep.After.Hooks = r.hooks()
	upkeep.Drain.Selector = r.Text("drain_pod_selector")
	if _, err := labels.Parse(upkeep.Drain.Selector); err != nil {
		r.Invalid("drain_pod_selector", "is not a label selector: "+err.Error(), "Write it like app!=database.")
	}
	if r.Flag("drain_fallback_enabled") {
		upkeep.Drain.Fallback = &spec.Drain{
			GracePeriod: r.Duration("drain_fallback_grace_period"), Selector: upkeep.Drain.Selector,
			Timeout: r.retried("drain_fallback_timeout", "drain_fallback_retries", "drain_fallback_retry_delay_seconds"),
		}
	}
	return upkeep, r.Err()
}

func (r *reader) drain() spec.Drain {
	return spec.Drain{GracePeriod: r.Duration("drain_grace_period"), Timeout: r.retried("drain_timeout", "drain_retries", "drain_retry_delay_seconds")}
}

// retried converts kubespray's timeout, retries and delay into one total timeout, since kubejet's drain retries by itself.
func (r *reader) retried(timeout, retries, delay string) time.Duration {
	return r.Duration(timeout) + time.Duration(r.Number(retries, 0, 1000))*(r.Duration(timeout)+r.Duration(delay))
}

// hookList is one hook or a list of them, each a command or a map of run and local.
type hookList []spec.Hook

func (list *hookList) UnmarshalJSON(data []byte) error {
	items := []json.RawMessage{data}
	if bytes.HasPrefix(data, []byte("[")) || string(data) == "null" {
		if err := json.Unmarshal(data, &items); err != nil {
			return err
		}
	}
	for _, item := range items {
		var hook struct {
			Run   vars.Text
			Local vars.Flag
		}
		into := any(&hook.Run)
		if bytes.HasPrefix(item, []byte("{")) {
			into = &hook
		}
		decoder := json.NewDecoder(bytes.NewReader(item))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(into); err != nil {
			return err
		}
		*list = append(*list, spec.Hook{Command: strings.TrimSpace(string(hook.Run)), Local: bool(hook.Local)})
	}
	return nil
}

func (r *reader) hooks() (before, after []spec.Hook) {
	const name = "kubejet_hooks"
	var moments map[string]hookList
	r.Decode(name, "a map of before and after, each a command or a list of commands or of run and local", &moments)
	for moment, hooks := range moments {
		if moment != "before" && moment != "after" {
			r.Invalid(name, fmt.Sprintf("has the key %q", moment), "Use before and after.")
		} else if slices.ContainsFunc(hooks, func(hook spec.Hook) bool { return hook.Command == "" }) {
			r.Invalid(name, "has an empty command", "Give each entry a command, alone or under run.")
		}
	}
	return moments["before"], moments["after"]
}

// Waypoints are the releases that the inventory names for the minors that an upgrade passes through.
func (inv *Inventory) Waypoints() (versions []spec.Version, err error) {
	const name = "kubejet_upgrade_versions"
	r := inv.common()
	for _, written := range r.List(name) {
		version, err := spec.ParseVersion(written)
		if err != nil {
			r.Invalid(name, "is wrong: "+err.Error(), "Write each version with three numbers, like 1.33.4.")
		}
		versions = append(versions, version)
	}
	return versions, r.Err()
}

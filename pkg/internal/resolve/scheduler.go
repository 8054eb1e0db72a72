package resolve

import (
	"cmp"
	"encoding/json"
	"strings"

	schedulerv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/vars"
)

// schedulerSections give the place in the scheduler's config of each variable that needs that file. The last is laid over the whole.
var schedulerSections = [][2]string{
	{"kube_scheduler_client_conn_extra_opts", "clientConnection"}, {"kube_scheduler_extenders", "extenders"},
	{"kube_scheduler_leader_elect_extra_opts", "leaderElection"}, {"kube_scheduler_profiles", "profiles"}, {"kube_scheduler_config_extra_opts", ""},
}

// withSchedulerConfig gives the scheduler a config file, if any variable needs one.
func (r *reader) withSchedulerConfig(scheduler spec.Component) spec.Component {
	var explicit json.RawMessage
	for _, section := range schedulerSections {
		var value any
		if r.Decode(section[0], "a map or a list", &value); canonical(value) == off {
			continue
		}
		fields := json.RawMessage(render.JSON(value))
		if section[1] != "" {
			fields = vars.Nested(section[1], value)
		}
		// The scheduler does not start with a field that it does not know.
		var config schedulerv1.KubeSchedulerConfiguration
		if err := yaml.UnmarshalStrict(fields, &config); err != nil {
			_, why, _ := strings.Cut(err.Error(), "json: ")
			r.Invalid(section[0], "does not fit the scheduler's configuration: "+cmp.Or(why, err.Error()), "Use the field names and types of KubeSchedulerConfiguration.")
			continue
		}
		names := lists.Map(config.Profiles, func(profile schedulerv1.KubeSchedulerProfile) string { return ptr.Deref(profile.SchedulerName, "") })
		if len(names) > 1 && len(lists.Unique(lists.NonZero(names))) < len(names) {
			r.Invalid(section[0], "has profiles that their names do not tell apart, with which the scheduler does not start", "Give each its own schedulerName.")
		}
		explicit = render.Overlay([]byte("{}"), explicit, fields)
	}
	if explicit == nil {
		return scheduler
	}
	// With a config file the scheduler ignores its --kubeconfig.
	base := render.JSON(tree{
		"apiVersion": schedulerv1.SchemeGroupVersion.String(), "kind": "KubeSchedulerConfiguration", "clientConnection": tree{"kubeconfig": spec.KubeDir + "/scheduler.conf"},
	})
	const flag = "config"
	mount := spec.Volume{Name: "kubescheduler-config", HostPath: spec.SchedulerConfig, MountPath: spec.SchedulerConfig, ReadOnly: true, IsFile: true}
	scheduler.Args[flag], scheduler.ExplicitArgs[flag] = spec.SchedulerConfig, spec.SchedulerConfig
	scheduler.Volumes, scheduler.ExplicitVolumes = []spec.Volume{mount}, []spec.Volume{mount}
	scheduler.Files = []spec.PodFile{{Path: spec.SchedulerConfig, Flag: flag, Content: render.YAML(render.Overlay(base, explicit)), Explicit: explicit}}
	return scheduler
}

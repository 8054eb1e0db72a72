package adopt

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubejet/kubejet/pkg/internal/component/kubelet"
	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// kubeletLayout gives a node its model's files. Without a model it has kubejet's own.
type kubeletLayout struct{ kubelet.Own }

func (l kubeletLayout) StartFiles(t converge.Target) []converge.File {
	model := kubeletModel(t)
	switch {
	case model == nil:
		return l.Own.StartFiles(t)
	case model.Seen.Kubesprayed():
		// Kubespray's unit does not read the files that kubeadm writes.
		return append(unitsLike(t, model), filesLike(t, model, t.JoinTaints())...)
	}
	return unitsLike(t, model)
}

func (l kubeletLayout) JoinedFiles(t converge.Target) []converge.File {
	if model := kubeletModel(t); model != nil {
		return append(filesLike(t, model, nil), kubelet.Kubeconfig(t))
	}
	return l.Own.JoinedFiles(t)
}

func (l kubeletLayout) MemberFiles(t converge.Target) []converge.File {
	if model := kubeletModel(t); model != nil {
		return slices.Concat(unitsLike(t, model), filesLike(t, model, nil), keptKubeconfig(t))
	}
	return l.Own.MemberFiles(t)
}

func (l kubeletLayout) Settings(t converge.Target) ([]string, []byte) {
	if model := kubeletModel(t); model != nil {
		return facts.ParseFlagFile(flagsLike(t, model, nil)).Words(), []byte(configLike(t, model))
	}
	return l.Own.Settings(t)
}

// kubeletModel is the host whose files the target's kubelet should have, or nil.
func kubeletModel(t converge.Target) *converge.Target {
	if _, own := t.Seen.KubeletFiles(); !t.Fresh() || t.Seen.Stage == facts.Founding && t.Seen.Text(own) != "" {
		return modelOf(t, own)
	} else if t.Peer != nil {
		_, config := t.Peer.Seen.KubeletFiles()
		return modelOf(t, config)
	}
	return nil
}

// unitsLike leaves a member's unit alone, which may be a package's.
func unitsLike(t converge.Target, model *converge.Target) []converge.File {
	switch {
	case t.Seen.Units["kubelet.service"].Installed && (!t.Fresh() || model.Name == t.Name):
		return nil
	case t.Peer != nil && model.Seen.Kubesprayed() && t.Peer.Seen.Kubesprayed():
		return referenceFiles(t, kubelet.UnitFile)
	}
	return kubelet.Own{}.StartFiles(t)
}

func filesLike(t converge.Target, model *converge.Target, taints []corev1.Taint) (files []converge.File) {
	flags, config := model.Seen.KubeletFiles()
	for _, file := range [][2]string{{flags, flagsLike(t, model, taints)}, {config, configLike(t, model)}} {
		// On a new node an earlier step of the same run has written them.
		if t.Fresh() && file[1] != "" {
			files = append(files, converge.File{Path: file[0], Content: []byte(file[1]), Mode: cmp.Or(model.Seen.Files[file[0]].Mode, 0o600), Stale: true, Amended: true})
		} else if file[1] != "" {
			files = append(files, fileLike(t, model, file[0], file[1])...)
		}
	}
	return files
}

func configLike(t converge.Target, model *converge.Target) string {
	_, path := model.Seen.KubeletFiles()
	config, said := model.Seen.Text(path), configfile.Explicit(t.Kubelet.Settings)
	if model.Name != t.Name {
		config, said = withOwnAddresses(t, model, config), explicitBeyond(configfile.Explicit(model.Kubelet.Settings), said)
		own := map[string]any{"providerID": nil, "registerWithTaints": nil}
		if t.Seen.ResolvConf != model.Seen.ResolvConf {
			own["resolvConf"] = t.Kubelet.ResolvConf
		}
		said = render.Overlay(render.JSON(own), said)
	}
	// For some years kubespray wrote these only when it was asked to, whatever their variables said.
	for _, section := range []string{"kubeReserved", "systemReserved"} {
		if !strings.Contains(config, section+":") {
			said = render.Overlay(said, render.JSON(map[string]any{section: nil}))
		}
	}
	return configfile.AmendYAML(config, said)
}

// hostFlags are a host's own, and never go to another.
var hostFlags = []string{"node-labels", "register-with-taints", "provider-id"}

// flagsLike is the model's file of flags as it should be on the target, at the cluster's version.
func flagsLike(t converge.Target, model *converge.Target, taints []corev1.Taint) string {
	path, _ := model.Seen.KubeletFiles()
	if model = modelOf(t, path); model == nil {
		return ""
	}
	text, dropped, wanted := model.Seen.Text(path), configfile.DroppedFlags("kubelet", t.Cluster.Version), t.Kubelet.Flags
	if model.Name != t.Name {
		dropped = slices.Concat(dropped, hostFlags, slices.Collect(maps.Keys(facts.Flags(model.Kubelet.Flags))))
		wanted = append(kubelet.IdentityFlags(t), wanted...)
	}
	// Kubespray's unit does not read the flags that kubeadm writes.
	if len(taints) > 0 && !t.ControlPlane {
		var written []string
		for _, taint := range taints {
			written = append(written, taint.ToString())
		}
		wanted = append(slices.Clone(wanted), "--register-with-taints="+strings.Join(written, ","))
	}
	// kubeadm's layout may have them in /etc/default/kubelet or in the unit, and a new node has them in ours.
	if !model.Seen.Kubesprayed() {
		wanted = slices.DeleteFunc(slices.Clone(wanted), func(flag string) bool {
			return slices.Contains(t.Kubelet.Flags, flag) && (t.Fresh() || t.Added())
		})
	}
	return setFlags(text, wanted, dropped)
}

// keptKubeconfig points a worker that was joined by hand at its proxy.
func keptKubeconfig(t converge.Target) []converge.File {
	dialled, valid := facts.ParseEndpoint(facts.ServerIn(t.Seen.Text(spec.KubeletConf)))
	switch {
	case !valid:
		return []converge.File{kubelet.Kubeconfig(t)}
	case !t.ControlPlane && t.Cluster.API.Proxy != nil && dialled != t.Cluster.API.Endpoint():
		return repointed(t, spec.KubeletConf)
	}
	return nil
}

func repointed(t converge.Target, path string) []converge.File {
	content := t.Seen.Text(path)
	return []converge.File{{Path: path, Content: []byte(strings.ReplaceAll(content, "https://"+facts.ServerIn(content), configfile.URL(kubelet.Server(t)))), Mode: 0o600, Amended: true}}
}

// rerouteKubelets is the steps for the members of an adopted cluster whose kubeconfigs name one of these control planes, which are to leave.
func rerouteKubelets(s converge.Scope, leaving []netip.Addr) (plan step.Plan) {
	for _, t := range s.All() {
		if t.Fresh() || !t.ControlPlane && !t.Seen.Health.API {
			continue
		}
		part := converge.Part{
			Name: "kubeconfigs", Title: "point its kubeconfigs away from the control plane that leaves", Restarts: "the kubelet", Disrupts: step.Kubelet, Unchecked: true,
			Running: t.Seen.Health.Kubelet, Gives: t.Marks(step.Rerouted),
			Activate: func(ctx context.Context, job *step.Job) error {
				err := job.Do(ctx, `[ -L "$1" ] || ! grep -qsF "$2" "$1" || sed -i "s|$2|$3|" "$1"`,
					"/root/.kube/config", "https://"+cmp.Or(facts.ServerIn(t.Seen.Text(spec.AdminConf)), "none"), configfile.URL(kubelet.Server(t)))
				if err != nil {
					return err
				}
				return kubelet.Restart(ctx, job, t)
			},
		}
		for _, path := range []string{spec.KubeletConf, spec.AdminConf} {
			if dialled, _ := netip.ParseAddrPort(facts.ServerIn(t.Seen.Text(path))); dialled.IsValid() && slices.Contains(leaving, dialled.Addr()) {
				part.Files = append(part.Files, repointed(t, path)...)
			}
		}
		plan = append(plan, part.Plan(t)...)
	}
	return plan
}

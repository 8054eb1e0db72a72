package adopt

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/vars"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/component/kubelet"
	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"
)

// kubeletLayout gives a node its reference's files. Without a reference it has kubejet's own.
type kubeletLayout struct{ kubelet.Own }

func (l kubeletLayout) Units(t converge.Target) []converge.File {
	if reference := kubeletReference(t); reference != nil {
		return unitsLike(t, reference)
	}
	return l.Own.Units(t)
}

// JoinedFiles include kubeadm's also where the kubelet reads kubespray's, since kubespray's next upgrade has kubeadm look for them.
func (l kubeletLayout) JoinedFiles(t converge.Target, taints []corev1.Taint) []converge.File {
	reference := kubeletReference(t)
	if reference == nil {
		return l.Own.JoinedFiles(t, taints)
	}
	files := filesLike(t, reference, taints)
	return append(files, lists.Reject(l.Own.JoinedFiles(t, nil), func(own converge.File) bool {
		return slices.ContainsFunc(files, func(file converge.File) bool { return file.Path == own.Path })
	})...)
}

func (l kubeletLayout) MemberFiles(t converge.Target) []converge.File {
	if reference := kubeletReference(t); reference != nil {
		return slices.Concat(unitsLike(t, reference), filesLike(t, reference, nil), keptKubeconfig(t))
	}
	return l.Own.MemberFiles(t)
}

func (l kubeletLayout) Settings(t converge.Target) ([]string, []byte) {
	if reference := kubeletReference(t); reference != nil {
		return facts.ParseFlagFile(flagsLike(t, reference, nil)).Words(), []byte(configLike(t, reference))
	}
	return l.Own.Settings(t)
}

// kubeletReference is the host whose files the target's kubelet should have, or nil.
func kubeletReference(t converge.Target) *converge.Target {
	if _, own := t.Seen.KubeletFiles(); !t.Fresh() || t.Seen.Stage == facts.Founding && t.Seen.Text(own) != "" {
		return referenceOf(t, own)
	} else if t.Reference != nil {
		_, config := t.Reference.Seen.KubeletFiles()
		return referenceOf(t, config)
	}
	return nil
}

// unitsLike leaves a member's unit alone, which may be a package's.
func unitsLike(t converge.Target, reference *converge.Target) []converge.File {
	switch {
	case t.Seen.Units["kubelet.service"].Installed && (!t.Fresh() || reference.Name == t.Name):
		return nil
	case t.Reference != nil && reference.Seen.Kubesprayed() && t.Reference.Seen.Kubesprayed():
		units := referenceFiles(t, kubelet.UnitFile)
		for i := range units {
			if t.Seen.OnContainerd() && !t.Reference.Seen.OnContainerd() {
				units[i].Content = unitOnContainerd(units[i].Content)
			}
		}
		return units
	}
	return kubelet.Own{}.Units(t)
}

func filesLike(t converge.Target, reference *converge.Target, taints []corev1.Taint) (files []converge.File) {
	flags, config := reference.Seen.KubeletFiles()
	for _, file := range [][2]string{{flags, flagsLike(t, reference, taints)}, {config, configLike(t, reference)}} {
		// On a new node an earlier step of the same run has written them.
		if t.Fresh() && file[1] != "" {
			files = append(files, converge.File{Path: file[0], Content: []byte(file[1]), Mode: cmp.Or(reference.Seen.Files[file[0]].Mode, 0o600), Stale: true, Amended: true})
		} else if file[1] != "" {
			files = append(files, fileLike(t, reference, file[0], file[1])...)
		}
	}
	return files
}

func configLike(t converge.Target, reference *converge.Target) string {
	_, path := reference.Seen.KubeletFiles()
	config, explicit := reference.Seen.Text(path), configfile.Explicit(t.Kubelet.Settings)
	if reference.Name != t.Name {
		config, explicit = withOwnAddresses(t, reference, config), explicitBeyond(configfile.Explicit(reference.Kubelet.Settings), explicit)
		own := map[string]any{"providerID": nil, "registerWithTaints": nil}
		if t.Seen.ResolvConf != reference.Seen.ResolvConf {
			own["resolvConf"] = t.Kubelet.ResolvConf
		}
		explicit = render.Overlay(render.JSON(own), explicit)
		if t.Seen.OnContainerd() && !reference.Seen.OnContainerd() {
			config = configOnContainerd(config)
		}
	}
	// For some years kubespray wrote these only when it was asked to, whatever their variables said.
	var fields map[string]json.RawMessage
	_ = yaml.Unmarshal([]byte(config), &fields) // a file that cannot be read stays as it is
	for section, asked := range map[string]bool{"kubeReserved": t.Kubelet.Reserves, "systemReserved": t.Kubelet.SystemReserves} {
		if fields[section] == nil && (!asked || !t.Cluster.Run.AllSettings) {
			explicit = render.Overlay(explicit, render.JSON(map[string]any{section: nil}))
		}
	}
	return configfile.YAMLWithout(configfile.AmendYAML(config, render.Overlay(explicit, resolverChange(t, config))), t.Cluster.Removed["kubelet"])
}

// resolverChange points the pods at the DNS cache, or past it, if enable_nodelocaldns says so and the kubelet's config does not.
func resolverChange(t converge.Target, config string) json.RawMessage {
	var has struct{ ClusterDNS []netip.Addr }
	if yaml.Unmarshal([]byte(config), &has) != nil || len(has.ClusterDNS) == 0 || !t.Cluster.Applies("enable_nodelocaldns") {
		return nil
	}
	if has.ClusterDNS[0].IsLinkLocalUnicast() == (t.Cluster.DNS.Cache != nil) {
		return nil
	}
	return vars.Nested("clusterDNS", t.Cluster.PodResolvers())
}

// hostFlags are a host's own, and never go to another.
var hostFlags = []string{"node-labels", "register-with-taints", "provider-id"}

// flagsLike is the reference's file of flags as it should be on the target, at the cluster's version.
func flagsLike(t converge.Target, reference *converge.Target, taints []corev1.Taint) string {
	path, _ := reference.Seen.KubeletFiles()
	if reference = referenceOf(t, path); reference == nil {
		return ""
	}
	text, dropped, wanted := reference.Seen.Text(path), configfile.DroppedFlags("kubelet", t.Cluster.Version), t.Kubelet.Flags
	if reference.Name != t.Name {
		dropped = slices.Concat(dropped, hostFlags, slices.Collect(maps.Keys(facts.Flags(reference.Kubelet.Flags))))
		wanted = append(kubelet.IdentityFlags(t), wanted...)
		if t.Seen.OnContainerd() && !reference.Seen.OnContainerd() {
			text = flagsOnContainerd(text, t.Cluster.Version)
		}
	}
	wanted = slices.Concat(wanted, kubelet.TaintFlag(taints))
	// kubeadm's layout may have them in /etc/default/kubelet or in the unit, and a new node has them in ours.
	if !reference.Seen.Kubesprayed() {
		wanted = lists.Reject(wanted, func(flag string) bool {
			return slices.Contains(t.Kubelet.Flags, flag) && (t.Fresh() || t.Added())
		})
	}
	return removeFlags(setFlags(text, wanted, dropped), t.Cluster.Removed["kubelet"])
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
			Running: t.Seen.Health.Kubelet, Provides: t.Conditions(step.Rerouted),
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

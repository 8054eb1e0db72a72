package adopt

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/configfile"
	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/lists"
	"github.com/kubejet/kubejet/pkg/internal/probe"
	"github.com/kubejet/kubejet/pkg/internal/remote"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/vars"
)

// This file reads and edits the files that an adopted API server's flags name: policies, webhooks' kubeconfigs and admission settings.

// hostPathOf is where a path that a pod sees lies on its host, by the innermost mount that has it.
func hostPathOf(pod *corev1.Pod, file string) (hostPath string, mounted bool) {
	hostPath, innermost := file, ""
	for _, mount := range pod.Spec.Containers[0].VolumeMounts {
		volume, _ := lists.Find(pod.Spec.Volumes, func(each corev1.Volume) bool { return each.Name == mount.Name })
		at := path.Clean(mount.MountPath)
		if rest, inside := strings.CutPrefix(file+"/", at+"/"); inside && volume.HostPath != nil && len(at) > len(innermost) {
			hostPath, innermost = path.Join(volume.HostPath.Path, rest), at
		}
	}
	return hostPath, innermost != ""
}

func onHost(pod *corev1.Pod, file string) string {
	hostPath, _ := hostPathOf(pod, file)
	return hostPath
}

// admissionConfig is an AdmissionConfiguration. Each plugin has its settings in it, or in a file of their own.
type admissionConfig struct {
	Plugins []struct {
		Name, Path    string
		Configuration json.RawMessage
	}
}

func parseAdmission(text string) (config admissionConfig) {
	_ = yaml.Unmarshal([]byte(text), &config) // amendAdmission reports a file that cannot be read
	return config
}

// pluginFile is the host's path of a plugin's settings. A relative one starts from the folder of the main file.
func pluginFile(pod *corev1.Pod, main, file string) string {
	if !path.IsAbs(file) {
		file = path.Join(path.Dir(main), file)
	}
	return onHost(pod, file)
}

// readFeatureFiles adds those files to what was seen of a host. It asks nothing of a host whose API server has none.
func readFeatureFiles(ctx context.Context, host remote.Runner, seen *facts.Host) error {
	pod, flags := facts.ParsePod(seen.Manifest(spec.APIServer)), facts.PodFlags(seen.Manifest(spec.APIServer))
	read := func(paths []string) error {
		if len(paths) == 0 {
			return nil
		}
		files, err := probe.Files(ctx, host, lists.Unique(paths)...)
		maps.Copy(seen.Files, files)
		return err
	}
	var paths []string
	for _, flag := range append(lists.Map(features, func(each feature) string { return each.marker }), oidcCAFlag, "authentication-config") {
		if flag != auditLogFlag && path.IsAbs(flags[flag]) {
			paths = append(paths, onHost(pod, flags[flag]))
		}
	}
	if err := read(paths); err != nil || flags[admissionFlag] == "" {
		return err
	}
	paths = nil
	for _, plugin := range parseAdmission(seen.Text(onHost(pod, flags[admissionFlag]))).Plugins {
		if plugin.Path != "" {
			paths = append(paths, pluginFile(pod, flags[admissionFlag], plugin.Path))
		}
	}
	return read(paths)
}

// featureFiles are the files that have to change for one of ours. The pod reads it at one path now, which may be "", and is to read it at another.
func featureFiles(t converge.Target, reference *converge.Target, pod *corev1.Pod, own spec.PodFile, now, wanted string) ([]converge.File, error) {
	contents := map[string]string{}
	theirs, target := "", wanted
	if now != "" {
		theirs = reference.Seen.Text(onHost(pod, now))
	}
	if now == wanted {
		target = onHost(pod, now)
	}
	var err error
	switch {
	case theirs == "":
		contents[target] = string(own.Content)
	case own.Flag == oidcCAFlag:
		if contents[target] = theirs; !slices.Equal(strings.Fields(theirs), strings.Fields(string(own.Content))) {
			contents[target] = string(own.Content)
		}
	case own.Flag == admissionFlag:
		contents[target], err = amendAdmission(theirs, own, func(file string, edit func(string) (string, error)) (err error) {
			file = pluginFile(pod, now, file)
			contents[file], err = edit(reference.Seen.Text(file))
			return err
		})
	case own.Flag == auditPolicyFlag:
		contents[target], err = configfile.SetYAML(theirs, own.Explicit)
	default:
		contents[target], err = amendWebhook(theirs, own.Explicit)
	}
	if err != nil {
		return nil, &fail.Problem{
			Kind: fail.Refused, ID: "config-unreadable", Host: reference.Name, Cause: "kubejet cannot edit the API server's " + onHost(pod, now) + ": " + err.Error(),
			Next: "Correct the file, or take its variables out of the inventory.",
		}
	}
	var files []converge.File
	for _, file := range slices.Sorted(maps.Keys(contents)) {
		// A new control plane gets the reference's other files with the pods'.
		if contents[file] != reference.Seen.Text(file) {
			files = append(files, converge.File{Path: file, Content: []byte(contents[file]), Mode: cmp.Or(t.Seen.Files[file].Mode, 0o600), Amended: true, Secret: own.Secret})
		}
	}
	return files, nil
}

// amendWebhook sets the explicit fields in a kubeconfig's first cluster, and keeps its users and contexts.
func amendWebhook(kubeconfig string, explicit json.RawMessage) (string, error) {
	var config struct{ Clusters []map[string]json.RawMessage }
	if err := yaml.Unmarshal([]byte(kubeconfig), &config); err != nil || len(explicit) == 0 {
		return kubeconfig, err
	} else if len(config.Clusters) == 0 {
		return "", errors.New("it names no cluster")
	}
	if patch := configfile.Unmet(config.Clusters[0]["cluster"], explicit); patch != nil {
		config.Clusters[0]["cluster"] = render.Overlay(config.Clusters[0]["cluster"], patch)
	}
	return configfile.SetYAML(kubeconfig, vars.Nested("clusters", config.Clusters))
}

// amendAdmission gives each plugin its explicit settings where the file has them, and adds a plugin that it lacks. Other plugins stay.
func amendAdmission(text string, own spec.PodFile, editFile func(path string, edit func(string) (string, error)) error) (string, error) {
	var theirs struct{ Plugins []map[string]json.RawMessage }
	var explicit map[string]json.RawMessage
	if err := cmp.Or(yaml.Unmarshal([]byte(text), &theirs), json.Unmarshal(own.Explicit, &explicit)); err != nil {
		return "", err
	}
	listed := parseAdmission(text).Plugins
	for _, plugin := range parseAdmission(string(own.Content)).Plugins {
		// Kubespray leaves a plugin's file without settings while its variables are off.
		edit := func(settings string) (string, error) {
			var fields map[string]any
			err := yaml.Unmarshal([]byte(settings), &fields)
			delete(fields, "apiVersion")
			if delete(fields, "kind"); err == nil && len(fields) == 0 {
				return configfile.SetYAML(cmp.Or(strings.TrimSuffix(settings, "null"), "{}"), render.Overlay(plugin.Configuration, keptVersion(settings)))
			}
			return configfile.SetYAML(settings, explicit[plugin.Name])
		}
		i := slices.IndexFunc(theirs.Plugins, func(each map[string]json.RawMessage) bool { return string(each["name"]) == strconv.Quote(plugin.Name) })
		var err error
		switch {
		case i < 0:
			theirs.Plugins = append(theirs.Plugins, map[string]json.RawMessage{"name": render.JSON(plugin.Name), "configuration": plugin.Configuration})
		case listed[i].Path != "":
			err = editFile(listed[i].Path, edit)
		default:
			var settings string
			if settings, err = edit(string(listed[i].Configuration)); err == nil {
				theirs.Plugins[i]["configuration"], err = yaml.YAMLToJSON([]byte(settings))
			}
		}
		if err != nil {
			return "", err
		}
	}
	return configfile.SetYAML(text, vars.Nested("plugins", theirs.Plugins))
}

// keptVersion is the patch that gives new settings the apiVersion of the old, which the running server is known to read.
func keptVersion(settings string) json.RawMessage {
	var has metav1.TypeMeta
	_ = yaml.Unmarshal([]byte(settings), &has) // it has just been read
	return render.JSON(has)
}

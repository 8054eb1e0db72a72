package adopt

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubejet/kubejet/pkg/internal/converge"
	"github.com/kubejet/kubejet/pkg/internal/facts"
	"github.com/kubejet/kubejet/pkg/internal/fail"
	"github.com/kubejet/kubejet/pkg/internal/render"
	"github.com/kubejet/kubejet/pkg/internal/spec"
	"github.com/kubejet/kubejet/pkg/internal/step"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
)

// patchDir is where kubespray leaves the patches that it has had kubeadm apply.
const patchDir = spec.KubeDir + "/patches"

// patchPod applies kubeadm_patches to a manifest that may have them already. A merge can be repeated, and a list of operations cannot.
// So a list counts as applied if it is among the reference's files of patches, and the files that are given here add it to those.
func patchPod(t converge.Target, reference *converge.Target, name string, pod *corev1.Pod) (files []converge.File, err error) {
	document := render.JSON(pod)
	for _, patch := range t.Pods[name].Patches {
		content, _ := yaml.YAMLToJSON([]byte(patch.YAML)) // resolve has written it
		switch patch.Type {
		case "strategic":
			document, err = strategicpatch.StrategicMergePatch(document, content, corev1.Pod{})
		case "merge":
			document, err = jsonpatch.MergePatch(document, content)
		default:
			file := converge.File{Path: patchDir + "/" + name + "-" + step.Digest(content) + "+json.yaml", Content: []byte(patch.YAML), Amended: true}
			if !hasPatch(t.Seen, name, content) {
				files = append(files, file)
			}
			if !hasPatch(reference.Seen, name, content) {
				document, err = applyOperations(document, content)
			}
		}
		if err != nil {
			break
		}
	}
	var patched corev1.Pod
	if err = cmp.Or(err, json.Unmarshal(document, &patched)); err != nil || len(patched.Spec.Containers) == 0 {
		return nil, &fail.Problem{
			Kind: fail.Usage, ID: "variable-invalid", Host: t.Name, Cause: "kubeadm_patches does not fit the manifest of " + name, Detail: fmt.Sprint(cmp.Or(err, errors.New("it leaves no container"))),
			Next: "Correct the patch, or remove it.",
		}
	}
	*pod = patched
	return files, nil
}

func applyOperations(document, operations []byte) ([]byte, error) {
	decoded, err := jsonpatch.DecodePatch(operations)
	if err != nil {
		return nil, err
	}
	return decoded.Apply(document)
}

func hasPatch(seen *facts.Host, pod string, patch []byte) bool {
	for file, found := range seen.Files {
		if !strings.HasPrefix(file, patchDir+"/"+pod) {
			continue
		}
		if content, _ := yaml.YAMLToJSON(found.Content); bytes.Equal(content, patch) {
			return true
		}
	}
	return false
}

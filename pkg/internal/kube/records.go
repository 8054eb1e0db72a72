package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/kubejet/kubejet/pkg/internal/facts"
)

// PartLabel marks the ConfigMap in kube-system that records a group of applied objects. Its value names the group.
const PartLabel = "kubejet.io/part"

// Record is what a group of objects was made from, and the objects as they were stored.
type Record struct {
	Inputs  string
	Objects []*Object
}

func recordName(part string) string { return "kubejet-" + part }

// SaveRecord stores the record of a part.
func (c *Client) SaveRecord(ctx context.Context, part string, record Record) error {
	objects, err := json.Marshal(record.Objects)
	if err != nil {
		return err
	}
	configMap := applycorev1.ConfigMap(recordName(part), metav1.NamespaceSystem).
		WithLabels(map[string]string{PartLabel: part}).
		WithData(map[string]string{"format": strconv.Itoa(facts.Format), "inputs": record.Inputs, "objects": string(objects)})
	_, err = c.CoreV1().ConfigMaps(metav1.NamespaceSystem).Apply(ctx, configMap, metav1.ApplyOptions{FieldManager: Manager, Force: true})
	return err
}

// DeletePart deletes a part's objects, and last its record.
func (c *Client) DeletePart(ctx context.Context, part string, objects []*Object) error {
	for _, object := range append(slices.Clone(objects), Reference("v1", "ConfigMap", metav1.NamespaceSystem, recordName(part))) {
		if err := c.Delete(ctx, object); err != nil {
			return err
		}
	}
	return nil
}

// Records reads the records of all parts.
func (c *Client) Records(ctx context.Context) (map[string]Record, error) {
	list, err := c.CoreV1().ConfigMaps(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{LabelSelector: PartLabel})
	if err != nil {
		return nil, err
	}
	records := map[string]Record{}
	for _, configMap := range list.Items {
		record := Record{Inputs: configMap.Data["inputs"]}
		if err := json.Unmarshal([]byte(configMap.Data["objects"]), &record.Objects); err != nil {
			return nil, fmt.Errorf("the ConfigMap kube-system/%s is damaged; delete it: %w", configMap.Name, err)
		}
		records[configMap.Labels[PartLabel]] = record
	}
	return records, nil
}

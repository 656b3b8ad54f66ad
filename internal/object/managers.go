package object

import (
	"bytes"
	"slices"
	"strings"
	"time"
	"unique"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Manager is an entry of managedFields, with its fields. Like objects share those.
type Manager struct {
	Name string
	// Status is whether it writes through the status subresource.
	Status bool
	// Time is that of its last change, in Unix seconds.
	Time   int64
	Fields unique.Handle[string] // FieldsV1
}

// FromMeta converts metadata that a library has decoded. Labels and annotations are not kept.
func FromMeta(m *metav1.ObjectMeta) (*Object, []Manager) {
	o := &Object{Namespace: m.Namespace, Name: m.Name, UID: m.UID, Created: unix(m.CreationTimestamp.Time), Extra: &Extra{Finalizers: m.Finalizers, Generation: m.Generation}}
	if m.DeletionTimestamp != nil {
		o.Deleted = m.DeletionTimestamp.Unix()
	}
	for _, ref := range m.OwnerReferences {
		o.Refs = append(o.Refs, new(RefOf(ref)))
	}
	managers := make([]Manager, len(m.ManagedFields))
	for i, entry := range m.ManagedFields {
		managers[i] = Manager{Name: unique.Make(entry.Manager).Value(), Status: entry.Subresource == "status", Fields: unique.Make("{}")}
		if entry.Time != nil {
			managers[i].Time = entry.Time.Unix()
		}
		if entry.FieldsV1 != nil {
			managers[i].Fields = unique.Make(entry.FieldsV1.GetRawString())
		}
	}
	return o, managers
}

// managersOf decodes managedFields. They are only hints, so those that cannot be read give none.
func managersOf(managedFields jsontext.Value) (managers []Manager) {
	var entries []struct {
		Manager     string         `json:"manager"`
		Time        time.Time      `json:"time"`
		Subresource string         `json:"subresource"`
		Fields      jsontext.Value `json:"fieldsV1"`
	}
	if len(managedFields) == 0 || json.Unmarshal(managedFields, &entries, Lenient) != nil {
		return nil
	}
	for _, entry := range entries {
		_ = entry.Fields.Compact(Lenient) // It has just been parsed.
		managers = append(managers, Manager{entry.Manager, entry.Subresource == "status", unix(entry.Time), unique.Make(string(entry.Fields))})
	}
	return managers
}

// Paths returns the fields, such as "data.logLevel", sorted. Fields that cannot be read give none.
func (m Manager) Paths() (paths []string) {
	var set fieldpath.Set
	if set.FromJSON(bytes.NewReader([]byte(m.Fields.Value()))) == nil {
		set.Leaves().Iterate(func(p fieldpath.Path) { paths = append(paths, strings.TrimPrefix(p.String(), ".")) })
	}
	slices.Sort(paths)
	return paths
}

// Holds reports whether the manager has a field of that name, at any depth.
func (m Manager) Holds(field string) bool { return strings.Contains(m.Fields.Value(), `"f:`+field+`"`) }

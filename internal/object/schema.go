package object

// Schema is as much of a CRD's schema as decides which fields are stored, and which must be.
type Schema struct {
	Properties map[string]*Schema `json:"properties"`
	Items      *Schema            `json:"items"`
	Required   []string           `json:"required"`
	Type       string             `json:"type"`
	// KeepsUnknown is whether fields that it does not list are stored.
	KeepsUnknown bool `json:"x-kubernetes-preserve-unknown-fields"`
}

// Served is one version of a CRD.
type Served struct {
	Name   string `json:"name"`
	Schema struct {
		Root *Schema `json:"openAPIV3Schema"`
	} `json:"schema"`
	Columns []struct {
		Path string `json:"jsonPath"`
	} `json:"additionalPrinterColumns"`
}

// ServedAs returns a version of a CRD that was read in Full, or the zero value.
func (o *Object) ServedAs(version string) Served {
	crd, _ := decode[struct {
		Spec struct {
			Versions []Served `json:"versions"`
		} `json:"spec"`
	}](o, o.body) // A schema that does not decode tells nothing.
	for _, served := range crd.Spec.Versions {
		if served.Name == version {
			return served
		}
	}
	return Served{}
}

package logscan

import (
	"bytes"
	"regexp"
	"strings"
)

var serviceURL = regexp.MustCompile(`https://([a-z0-9-]+)\.([a-z0-9-]+)\.svc\b`)

// record counts a match, and returns its clue if that is new.
func (s *Scanner) record(p *pattern, found *values, before, line []byte) *Clue {
	var user, reconciled []byte
	if p.namesObject {
		last, quoted, earlier := lastValue(before)
		if found[resourceSlot] = last; quoted {
			found[nameSlot] = last
			found[resourceSlot], _, _ = lastValue(earlier)
		}
	}
	key := append(s.key[:0], byte(p.kind))
	switch p.kind {
	case NotFound:
		if len(found[nameSlot]) == 0 || !s.clusterScoped(found[resourceSlot]) {
			return nil
		}
		if found[namespaceSlot] = keyNamespace(line, found[nameSlot]); len(found[namespaceSlot]) == 0 {
			return nil
		}
		key = append(key, found[nameSlot]...)
		fallthrough
	case FinalizersRefused, DeleteRefused, EmptyNamespace:
		if reconciled = reconciledKind(line); p.kind != EmptyNamespace { // A grant is for one namespace.
			key = append(key, field(line, "namespace", "Request.Namespace")...)
		}
	case AlreadyOwned:
		object, _, _ := lastValue(before)
		key = append(key, object...)
	case WatchRefused:
		user, _, _ = lastValue(before)
		// A person's `kubectl get` fails with the same words.
		if !bytes.HasPrefix(user, []byte("system:serviceaccount:")) && !bytes.Contains(line, []byte("ailed to ")) {
			return nil
		}
		fallthrough
	case InvalidNamespace, CrossNamespace, CreateWhileDeleting:
		key = append(key, found[namespaceSlot]...)
	case WebhookDown:
		key = append(key, found[nameSlot]...)
	}
	for _, part := range [...][]byte{found[apiVersionSlot], found[kindSlot], found[gvkSlot], found[groupSlot], found[detailSlot], user, reconciled} {
		key = append(append(key, 0), part...)
	}
	if p.kind != AdmissionUnmapped { // Its cause is the owner's type, whatever the dependent.
		key = append(key, found[resourceSlot]...)
	}
	s.key = append(key, p.detail...)

	if clue := s.byKey[string(s.key)]; clue != nil {
		clue.Count++
		return nil
	}
	if s.counts[p.kind] == MaxClues {
		s.Overflow = true
		return nil
	}
	if s.byKey == nil {
		s.byKey, s.counts = map[string]*Clue{}, map[Kind]int{}
	}
	clue := newClue(p, found, before, line)
	clue.User = string(user)
	s.byKey[string(s.key)], s.Clues = clue, append(s.Clues, clue)
	s.counts[p.kind]++
	return clue
}

func reconciledKind(line []byte) []byte {
	return field(line, "controllerKind", "reconciler kind", "reconcilerKind")
}

func (s *Scanner) clusterScoped(typ []byte) bool {
	scoped, known := s.scopes[string(typ)]
	if !known && s.ClusterScoped != nil {
		if s.scopes == nil || len(s.scopes) > MaxClues {
			s.scopes = map[string]bool{}
		}
		scoped = s.ClusterScoped(string(typ))
		s.scopes[string(typ)] = scoped
	}
	return scoped
}

// keyNamespace returns the namespace with which the line's request names the object.
func keyNamespace(line, name []byte) []byte {
	if bytes.Equal(field(line, "name", "Request.Name"), name) {
		if namespace := field(line, "namespace", "Request.Namespace"); len(namespace) > 0 {
			return namespace
		}
	}
	for rest, suffix := line, append([]byte{'/'}, name...); ; {
		at := bytes.Index(rest, suffix)
		if at < 0 {
			return nil
		}
		more, _ := cutValue(rest[at+len(suffix):])
		// A dot, a slash or a capital marks a type, a path or a URL.
		if namespace, _, _ := lastValue(rest[:at]); at > 0 && inValue(rest[at-1]) && len(trimValue(more)) == 0 &&
			!bytes.ContainsFunc(namespace, func(r rune) bool { return r != '-' && (r < 'a' || r > 'z') && (r < '0' || r > '9') }) {
			return namespace
		}
		rest = rest[at+len(suffix):]
	}
}

func newClue(p *pattern, found *values, before, line []byte) *Clue {
	get := func(s slot) string { return string(found[s]) }
	c := &Clue{
		Kind: p.kind, Count: 1, APIVersion: get(apiVersionSlot), Group: get(groupSlot), TypeKind: get(kindSlot), Resource: get(resourceSlot),
		Namespace: get(namespaceSlot), Name: get(nameSlot), Owner: get(ownerSlot), UID: get(uidSlot), Detail: p.detail + get(detailSlot),
	}
	if slash := strings.LastIndexByte(get(gvkSlot), '/'); slash >= 0 {
		c.APIVersion, c.TypeKind = strings.TrimPrefix(get(gvkSlot)[:slash], "/"), get(gvkSlot)[slash+1:]
	}
	c.Reconciled.Group = string(field(line, "controllerGroup", "reconciler group", "reconcilerGroup"))
	c.Reconciled.Kind = string(reconciledKind(line))
	c.Reconciled.Namespace = string(field(line, "namespace", "Request.Namespace"))
	c.Reconciled.Name = string(field(line, "name", "Request.Name"))
	c.Controller = string(field(line, "controller"))
	if m := serviceURL.FindSubmatch(line); m != nil {
		c.Service = string(m[2]) + "/" + string(m[1])
	}
	c.BadCertificate = bytes.Contains(line, []byte("x509: "))
	if at := bytes.Index(line, []byte(" is invalid: ")); at >= 0 && p.kind == InvalidReference {
		if name, quoted, earlier := lastValue(line[:at]); quoted {
			kind, _, _ := lastValue(earlier)
			c.Resource, c.Name = string(kind), string(name)
		}
	}
	last, _, _ := lastValue(before)
	switch first, second, ok := strings.Cut(string(last), "/"); {
	case ok && p.kind == InvalidNamespace: // The OBJECT column of kubectl get events.
		c.Resource, c.Name = first, second
	case ok && p.kind == AlreadyOwned:
		c.Namespace, c.Name = first, second
	}
	return c
}

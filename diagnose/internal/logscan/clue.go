package logscan

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

var serviceURL = regexp.MustCompile(`https://([a-z0-9-]+)\.([a-z0-9-]+)\.svc\b`)

// record counts a match, and returns its clue if that is new.
var (
	apiVersion = regexp.MustCompile(`^[a-z0-9.-]+/v\d\w*$`)
	// undecodable is how encoding/json, jsoniter and the API's own types refuse a value.
	undecodable = regexp.MustCompile(`cannot unmarshal|error found in #|quantities must match|parse quantity|invalid duration|in duration|parsing time|illegal base64`)
)

// record counts a match between the texts before and after it, once for an entry.
func (c *cursor) record(p *pattern, found *values, before, after []byte) {
	key, user, ok := c.identify(p, found, before, after)
	if !ok {
		return
	}
	c.told = true
	clue := c.byKey[string(key)]
	switch {
	case clue != nil:
	case c.counts[p.kind] == MaxClues:
		c.Overflow = true
		return
	default:
		if c.byKey == nil {
			c.byKey, c.counts = map[string]*Clue{}, map[Kind]int{}
		}
		clue = newClue(p, found, before, after, &c.entry)
		clue.User, clue.File, clue.Line = string(user), c.file, c.line
		c.byKey[string(key)], c.Clues = clue, append(c.Clues, clue)
		c.counts[p.kind]++
	}
	if !slices.Contains(c.matched, clue) {
		clue.Count, c.matched = clue.Count+1, append(c.matched, clue)
	}
}

// identify returns what tells a match's cause from others of its kind, or false if it is no clue.
func (c *cursor) identify(p *pattern, found *values, before, after []byte) (key, user []byte, ok bool) {
	e := &c.entry
	if p.namesObject {
		last, quoted, earlier := lastValue(before)
		if found[resourceSlot] = last; quoted {
			found[nameSlot] = last
			found[resourceSlot], _, _ = lastValue(earlier)
		}
	}
	key, ok = append(c.key[:0], byte(p.kind)), true
	switch p.kind {
	case ordinary:
		ok = false
	case NotFound:
		if len(found[nameSlot]) == 0 || !c.clusterScoped(found[resourceSlot]) {
			return nil, nil, false
		}
		found[namespaceSlot] = e.keyNamespace(found[nameSlot])
		key, ok = append(key, found[nameSlot]...), len(found[namespaceSlot]) > 0
		fallthrough
	case FinalizersRefused, DeleteRefused:
		key = append(key, e.namespace...) // A grant is for one namespace.
		fallthrough
	case EmptyNamespace, EmptyRequest, Escalation, UncachedNamespace:
		key = append(key, e.kind...)
	case AlreadyOwned:
		object, _, _ := lastValue(before)
		key = append(key, object...)
	case WatchRefused, Refused:
		// A person's kubectl fails with the same words.
		user, _, _ = lastValue(before)
		ok = bytes.HasPrefix(user, []byte("system:serviceaccount:")) || p.kind == WatchRefused && bytes.Contains(e.text, []byte("ailed to "))
		fallthrough
	case InvalidNamespace, CrossNamespace, CreateWhileDeleting:
		key = append(key, found[namespaceSlot]...)
	case WebhookDown:
		key = append(key, found[nameSlot]...)
	case InvalidReference: // The API server lists each field of one reference.
		ok = !slices.ContainsFunc(c.matched, func(clue *Clue) bool { return clue.Kind == InvalidReference })
		key = append(key, found[otherSlot]...)
	case CollectorHalted:
		ok = p.text != unsynced || bytes.Contains(after, []byte("garbage collector"))
	case APIDown:
		if found[apiVersionSlot] == nil {
			found[apiVersionSlot], _, _ = lastValue(before)
			ok = apiVersion.Match(found[apiVersionSlot])
		}
	case Undecodable:
		ok = bytes.HasPrefix(found[kindSlot], []byte("*")) && undecodable.Match(after)
	}
	for _, part := range [...][]byte{found[apiVersionSlot], found[kindSlot], found[gvkSlot], found[groupSlot], found[detailSlot], user} {
		key = append(append(key, 0), part...)
	}
	if p.kind != AdmissionUnmapped { // Its cause is the owner's type, whatever the dependent.
		key = append(key, found[resourceSlot]...)
	}
	c.key = append(key, p.detail...)
	return c.key, user, ok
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
func (e *entry) keyNamespace(name []byte) []byte {
	if bytes.Equal(e.name, name) && len(e.namespace) > 0 {
		return e.namespace
	}
	for rest, suffix := e.text, append([]byte{'/'}, name...); ; {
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

func newClue(p *pattern, found *values, before, after []byte, e *entry) *Clue {
	line := e.text
	get := func(s slot) string { return string(found[s]) }
	c := &Clue{
		Kind: p.kind, Text: e.said(), Controller: string(e.controller), Other: get(otherSlot), APIVersion: get(apiVersionSlot), Group: get(groupSlot), TypeKind: get(kindSlot), Resource: get(resourceSlot),
		Namespace: get(namespaceSlot), Name: get(nameSlot), Owner: get(ownerSlot), UID: get(uidSlot), Detail: p.detail + get(detailSlot),
	}
	if slash := strings.LastIndexByte(get(gvkSlot), '/'); slash >= 0 {
		c.APIVersion, c.TypeKind = strings.TrimPrefix(get(gvkSlot)[:slash], "/"), get(gvkSlot)[slash+1:]
	}
	if c.Secondhand = isSecondhand(line, c.Text); !e.loose {
		c.Reconciled = e.subject()
	}
	c.Dynamic = p.kind == Unmapped && (strings.HasPrefix(p.text, incompleteAPI) || p.text == noGroup)
	if m := serviceURL.FindSubmatch(after); m != nil {
		c.Service = string(m[2]) + "/" + string(m[1])
	}
	c.BadCertificate = bytes.Contains(after, []byte("x509: "))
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

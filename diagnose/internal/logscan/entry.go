package logscan

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
)

type level uint8

const (
	noLevel level = iota
	info
	warning
	failure
)

// entry is the fields of one line. They point into it, and keep its escapes.
type entry struct {
	text         []byte // without the header
	level        level
	stamp        []byte
	dated        bool // whether the line starts with its time
	message, err []byte
	// id is the same on the lines of one reconcile.
	id                                       []byte
	controller, group, kind, namespace, name []byte
	// hint is a word that may be the kind: the key of a value such as "shop/main".
	hint []byte
	// named is whether a field holds the name, even an empty one. loose is whether the name only stands in the text.
	named, loose bool
	source, lock []byte
	detail       detail

	request, inner, severity []byte
}

// parse reads JSON, logfmt, klog, zap's console form, and these inside a log store's JSON.
func (e *entry) parse(line []byte) {
	var stamp []byte
	for range 3 {
		*e = entry{}
		e.text = e.header(line)
		e.dated = e.stamp != nil
		free := e.fields()
		if e.stamp == nil {
			e.stamp = stamp
		}
		if e.inner == nil {
			e.finish(free)
			return
		}
		line, stamp = bytes.TrimSpace([]byte(unescape(e.inner))), e.stamp
	}
}

func isDigit(c byte) bool { return c-'0' < 10 }

// header takes the prefix of kubectl logs, the timestamps and a logger's header from the start of a line.
func (e *entry) header(line []byte) []byte {
	if bytes.HasPrefix(line, []byte("[pod/")) {
		_, line, _ = bytes.Cut(line, []byte("] "))
	}
	for {
		line = bytes.TrimLeft(line, " \t")
		n := stampLength(line)
		if n == 0 {
			break
		}
		if e.stamp == nil {
			e.stamp = bytes.TrimLeft(line[:n], "[")
		}
		line = bytes.TrimLeft(line[n:], "],")
	}
	if len(line) > 4 && string(line[1:4]) == " | " { // capnslog
		e.level, line = cmp.Or(map[byte]level{'C': failure, 'E': failure, 'W': warning}[line[0]], info), line[4:]
	}
	const klog = len("E0101 13:10:00.000000")
	if len(line) > klog && isDigit(line[1]) && isDigit(line[4]) && line[5] == ' ' && line[8] == ':' {
		if at := strings.IndexByte("IWEF", line[0]); at >= 0 {
			if e.level = min(info+level(at), failure); e.stamp == nil {
				e.stamp = line[1:klog]
			}
			_, line, _ = bytes.Cut(line, []byte("] "))
		}
	}
	return line
}

// closing returns the index of the quote that ends the string at text[open].
func closing(text []byte, open int) int {
	for at := open + 1; ; at++ {
		next := bytes.IndexByte(text[at:], text[open])
		if next < 0 {
			return len(text)
		}
		at += next
		escapes := 0
		for text[at-1-escapes] == '\\' {
			escapes++
		}
		if escapes%2 == 0 {
			return at
		}
	}
}

// fields takes each key and value, and returns the length of the text before the first.
func (e *entry) fields() (free int) {
	text := e.text
	free = len(text)
	for at := 0; at < len(text); at++ {
		start, key := at, []byte(nil)
		switch text[at] {
		case '"':
			end := closing(text, at)
			if key, at = text[start+1:end], end+1; at >= len(text) || text[at] != ':' && text[at] != '=' {
				if at--; start == 0 {
					e.message = key
				}
				continue
			}
		case '=':
			for start > 0 && inValue(text[start-1]) {
				start--
			}
			key = text[start:at]
		default:
			continue
		}
		if free = min(free, start); text[at] == ':' && at+1 < len(text) && text[at+1] == ' ' {
			at++
		}
		at = e.value(key, at+1)
	}
	return free
}

// value takes the value that starts at text[at], and returns the index of its last byte.
func (e *entry) value(key []byte, at int) int {
	text := e.text
	switch {
	case at >= len(text):
		return at
	case text[at] == '"' || text[at] == '\'':
		end := closing(text, at)
		e.set(key, text[at+1:end])
		return end
	case text[at] == '{' && isDetail(key):
		end := endOfObject(text, at)
		e.setDetail(key, text[at:min(end+1, len(text))])
		return end
	case text[at] == '{':
		switch string(key) {
		case "labels", "kubernetes", "resource", "stream", "annotations", "attributes", "resources":
			if !bytes.HasPrefix(text[at:], []byte(`{"name":`)) {
				return endOfObject(text, at) // A log shipper's: they describe the controller's own Pod.
			}
		}
		return at
	}
	end := at
	for end < len(text) && strings.IndexByte(" \t,})[", text[end]) < 0 {
		end++
	}
	if rest, found := bytes.CutPrefix(text[end:], []byte(" for object ")); found && string(key) == "error" { // kube-rs
		ref, rest, _ := bytes.Cut(rest, []byte(" "))
		_, e.err, _ = bytes.Cut(bytes.TrimSuffix(rest, []byte("]")), []byte("error.sources=["))
		e.setObjectRef(ref)
		return len(text)
	}
	if rest := text[end:]; (string(key) == "err" || string(key) == "error") && (bytes.HasPrefix(rest, []byte(" {")) || bytes.IndexByte(text[at:end], '(') > 0) {
		end = len(text) // Rust writes a nested error with no quotes.
	}
	e.set(key, text[at:end])
	return max(end-1, at)
}

func endOfObject(text []byte, at int) int {
	for depth := 0; at < len(text); at++ {
		switch text[at] {
		case '"':
			at = closing(text, at)
		case '{':
			depth++
		case '}':
			if depth--; depth == 0 {
				return at
			}
		}
	}
	return at
}

// set keeps the first value of each field: a logger's own come before those that a call adds.
func (e *entry) set(key, value []byte) {
	first := func(field *[]byte) {
		if *field == nil {
			*field = value
		}
	}
	switch string(key) {
	case "level", "lvl", "levelname", "log.level", "loglevel":
		e.level = cmp.Or(e.level, levelOf(value))
	case "severity":
		first(&e.severity)
	case "ts", "time", "timestamp", "@timestamp", "asctime":
		first(&e.stamp)
	case "log", "line", "textPayload", "_raw", "MESSAGE", "@message":
		if len(value) > len("123456") {
			first(&e.inner)
		}
	case "msg", "message":
		if e.message != nil && bytes.IndexByte(value, ' ') > 0 && value[0] != '{' {
			e.setDetail(key, value)
		}
		if first(&e.message); bytes.HasPrefix(value, []byte(`{\"`)) {
			first(&e.inner)
		}
	case "error", "err":
		if len(value) > 0 && string(value) != "null" && string(value) != "<nil>" {
			first(&e.err)
		}
	case "reconcileID", "reconcileId", "reconcile_id":
		first(&e.id)
	case "controller":
		first(&e.controller)
	case "controllerGroup", "reconciler group", "reconcilerGroup":
		first(&e.group)
	case "controllerKind", "reconciler kind", "reconcilerKind", "resource.kind":
		first(&e.kind)
	case "Request.Name", "request.name":
		e.name, e.named = value, true
	case "Request.Namespace", "request.namespace":
		e.namespace = value
	case "name", "Name", "instance", "resource.name":
		if _, _, isKey := cutKey(value); isKey {
			first(&e.request)
			break
		}
		first(&e.name)
		e.named = true
	case "namespace", "Namespace", "ns", "resource.namespace":
		first(&e.namespace)
	case "object.ref":
		e.setObjectRef(value)
	case "source":
		first(&e.source)
	case "lock", "LockOwner":
		first(&e.lock)
	case "request", "req", "key", "knative.dev/key", "NamespacedName", "namespacedName", "cluster-name":
		first(&e.request)
	case "caller", "logger", "file", "path", "url", "image", "type", "stacktrace", "pod", "reflector":
	default:
		if isRefusal(value) {
			first(&e.err)
		} else if isDetail(key) {
			e.setDetail(key, value)
		} else if namespace, _, ok := cutKey(value); ok && e.request == nil && len(key) > 0 && !bytes.ContainsAny(key, " /:-") && (len(namespace) > 0 || key[0] < 'a') {
			e.request, e.hint = value, key
		}
	}
}

// setObjectRef takes the form of kube-rs: Kind.version.group/name.namespace.
func (e *entry) setObjectRef(ref []byte) {
	typ, name, _ := bytes.Cut(ref, []byte("/"))
	e.kind, typ, _ = bytes.Cut(typ, []byte("."))
	_, e.group, _ = bytes.Cut(typ, []byte("."))
	if dot := bytes.LastIndexByte(name, '.'); dot >= 0 {
		name, e.namespace = name[:dot], name[dot+1:]
	}
	e.name, e.named = name, true
}

func levelOf(word []byte) level {
	if len(word) < 3 {
		return noLevel
	}
	switch string([]byte{word[0] | 0x20, word[1] | 0x20, word[2] | 0x20}) {
	case "err", "fat", "pan", "dpa", "cri", "sev":
		return failure
	case "war":
		return warning
	}
	return info
}

var levelWords = map[string]level{
	"ERROR": failure, "ERRO": failure, "ERR": failure, "FATAL": failure, "FATA": failure, "PANIC": failure, "DPANIC": failure,
	"CRITICAL": failure, "SEVERE": failure, "error": failure, "Error": failure, "panic": failure, "fatal": failure,
	"FTL": failure, "WRN": warning, "INF": info, "WARN": warning, "WARNING": warning, "Warning": warning, "warn": warning,
	"INFO": info, "info": info, "DEBUG": info, "debug": info, "TRACE": info, "Normal": info,
}

// finish fills in what has no key of its own. free is the length of the text before the first key.
func (e *entry) finish(free int) {
	words, plain := 0, e.text
	for rest := e.text[:free]; e.level == noLevel && len(rest) > 0 && words < 5; words++ {
		rest = bytes.TrimLeft(rest, " \t[")
		end := bytes.IndexAny(rest, " \t[]:")
		if end < 0 {
			end = len(rest)
		}
		// Later in a line, only capitals tell a level from a word.
		if found := levelWords[string(rest[:end])]; found != noLevel && (words == 0 && isLetter(e.text[0]) || end > 1 && rest[1] < 'a') {
			if e.level = found; rest[1] < 'a' {
				plain = bytes.TrimLeft(e.text[free-len(rest)+end:], " \t]:-")
			}
		}
		rest = rest[min(end+1, len(rest)):]
	}
	if e.level = cmp.Or(e.level, levelOf(e.severity)); e.level == noLevel && e.err != nil {
		e.level = failure
	}
	if e.message == nil {
		if head, _, console := bytes.Cut(plain, []byte("\t{")); console {
			plain = head[bytes.LastIndexByte(head, '\t')+1:]
		} else if cut := len(plain) - (len(e.text) - free); e.err != nil && cut >= 0 {
			plain = bytes.TrimRight(plain[:cut], " {")
		}
		e.message = plain
	}
	e.findSubject()
}

// said returns the message and its error, as a person would quote them.
func (e *entry) said() string {
	const most = 2 << 10
	message, err := unescape(e.message), unescape(e.err)
	if err != "" && message != "" && message != "Reconciler error" && message != "Unhandled Error" && !strings.Contains(message, err) {
		err = message + ": " + err
	}
	said := cmp.Or(err, message+e.why())
	return strings.Clone(said[:min(len(said), most)])
}

// why returns the field that says so, unless the message already has it.
func (e *entry) why() string {
	if bytes.Contains(e.message, e.detail.value) {
		return ""
	}
	return e.detail.String()
}

func unescape(value []byte) string {
	text := string(value)
	if !strings.Contains(text, `\`) {
		return text
	}
	if json.Unmarshal([]byte(`"`+text+`"`), &text) != nil {
		if unquoted, err := strconv.Unquote(`"` + text + `"`); err == nil {
			return unquoted
		}
	}
	return text
}

package redact

import (
	"regexp"
	"slices"
	"strings"
)

// secrecy is what a name says of its value.
type secrecy uint8

const (
	public secrecy = iota
	// doubtful names, such as "secret" and "key", stand as often before the name of an object as before a credential.
	doubtful
	secret
)

var (
	// secretEndings end a name in any spelling: PGPASSWORD, api-key, sharedAccessKey.
	secretEndings = strings.Fields(`password passwords passwd passphrase passcode token jwt authorization cookie
		apikey accesskey secretkey privatekey accountkey clientkey sharedkey encryptionkey signingkey masterkey
		licensekey authkey sessionkey appkey applicationkey subscriptionkey adminkey unsealkey tlskey sshkey hmackey
		clientsecret appsecret apisecret jwtsecret sharedsecret signingsecret consumersecret cookiesecret
		sessionsecret hmacsecret secretid storepass keypass requirepass masterauth dockerconfigjson dockercfg`)
	// secretWords and doubtfulWords count only as a whole word: "bypass" and "monkey" are nothing.
	secretWords   = strings.Fields(`pass pwd pw psk`)
	doubtfulWords = strings.Fields(`secret key auth credential credentials creds signature sig salt`)
	// encodings follow a name and say only how its value is written.
	encodings = strings.Fields(`b base data value string hash plain plaintext hex pem encoded old new`)
)

func isLower(c byte) bool  { return 'a' <= c && c <= 'z' }
func isUpper(c byte) bool  { return 'A' <= c && c <= 'Z' }
func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return isLower(c) || isUpper(c) }

// wordsOf splits a name in camel case, snake case or with dashes into lower-case words. It drops digits.
func wordsOf(name string) (words []string) {
	start := 0
	for i := 0; i <= len(name); i++ {
		ends := i == len(name) || !isLetter(name[i])
		if !ends && (i == 0 || !isUpper(name[i]) || !isLower(name[i-1])) {
			continue
		}
		if i > start {
			words = append(words, strings.ToLower(name[start:i]))
		}
		start = i
		if ends {
			start++
		}
	}
	return words
}

// secrecyOf goes by the end of a name: passwordFile and secretName hold no credential.
func secrecyOf(name string) secrecy {
	words := wordsOf(name)
	for len(words) > 1 && slices.Contains(encodings, words[len(words)-1]) {
		words = words[:len(words)-1]
	}
	if len(words) == 0 {
		return public
	}
	joined, last := strings.Join(words, ""), words[len(words)-1]
	isVariable := name == strings.ToUpper(name) && len(words) > 1
	switch {
	case slices.ContainsFunc(secretEndings, func(ending string) bool { return strings.HasSuffix(joined, ending) }):
		return secret
	case slices.Contains(secretWords, last):
		return secret
	case slices.Contains(doubtfulWords, last) && isVariable:
		return secret
	case slices.Contains(doubtfulWords, last), strings.HasSuffix(last, "secret"):
		return doubtful
	}
	return public
}

// noValues are what programs print where there is no credential.
var noValues = strings.Fields(`true false yes no nil <nil> null none <none> undefined <redacted> redacted ***`)

// hides reports whether a value is to be removed, given such a name.
func (s secrecy) hides(value string) bool {
	if value == "" || slices.Contains(noValues, strings.ToLower(value)) {
		return false
	}
	return s == secret || s == doubtful && isGenerated(value)
}

// ordinaryValue matches what is known to mix letters and digits: Kind/name, a path, a URL, a CONSTANT_NAME, a name
// of Kubernetes with a dash, a dot or a slash, an API version and a duration.
var ordinaryValue = regexp.MustCompile(`^(?:[A-Z][A-Za-z0-9]+/[a-z0-9][a-z0-9.:-]*|\.{0,2}/[\w.-]+/[\w./-]*|\w+://.*|` +
	`[A-Z0-9]+(?:_[A-Z0-9]+)+|[a-z0-9]+(?:[-./_:][a-z0-9]+)+|v\d+(?:alpha|beta)\d+|(?:[\d.]+[a-zµ]{1,2}){1,3})$`)

// isGenerated reports whether a value looks like a password or a key, and not like a word or the name of an object.
func isGenerated(value string) bool {
	const shortest = 6
	if len(value) < shortest || strings.ContainsAny(value, " \n") {
		return false
	}
	return strings.ContainsAny(value, "0123456789!@#$%^+=~") && strings.ToLower(value) != strings.ToUpper(value) &&
		!ordinaryValue.MatchString(value)
}

// proseWords start what follows "token: " or "--password " in an error that holds no credential.
var proseWords = strings.Fields(`a access admission all an and any are argument at auth authentication authorization bad
	be both but by call can can't cannot client connection context could couldn't credentials decode decoding
	deadline dial did does doesn't empty eof expected failed field file flag for forbidden from get getting got
	has have http https i/o if illegal in incorrect input internal is it json jwt key lookup malformed may must net/http
	no not oauth2 object of on one only open operation option or parse parsing password patch permission please post
	provided put read reading realm rejected remote request required requires resource response rpc secret secrets server
	service set should signature specified stat status that the there this timed timeout tls to token too unable
	unauthenticated unauthorized unavailable unexpected unknown unsupported user username value vault verification
	was when while will with wrong x509 yaml you your`)

var errorCode = regexp.MustCompile(`^(?:[1-5]\d\d|[A-Za-z]*(?i:error|exception|denied|invalid|expired|notfound|missing)[A-Za-z]*)$`)

// isProse reports whether a word goes on with a sentence.
func isProse(word string) bool {
	return slices.Contains(proseWords, strings.ToLower(word)) || errorCode.MatchString(word)
}

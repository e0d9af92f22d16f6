package attrs

// This file tells what looks like a secret. Regular expressions would say it more briefly, and the tests
// compare with some that do. But they take a second for a few megabytes, and cannot be interrupted.

import (
	"slices"
	"strings"
	"unicode/utf8"
)

var (
	// secretWords count anywhere in a name, and secretAbbreviations only between underscores.
	secretWords         = []string{"passw", "passphrase", "secret", "token", "credential", "bcrypt", "sensitive"}
	secretAbbreviations = []string{"pwd", "psk"}

	// secretCompounds count with up to one character between their two words.
	secretCompounds = []struct {
		firsts []string
		second string
	}{
		{
			firsts: []string{"private", "api", "access", "auth", "master", "primary", "secondary", "signing", "encryption", "client", "account"},
			second: "key",
		},
		{firsts: []string{"connection"}, second: "string"},
		{firsts: []string{"kube"}, second: "config"},
	}

	// secretLabels give away what follows them, as in password=….
	secretLabels = []string{"password", "secret", "token"}
)

// isSecretName reports whether the name of an attribute, a key, an output or a resource type suggests a secret.
func isSecretName(name string) bool {
	if name == "" {
		return false
	}
	name = strings.ToLower(name)

	if slices.ContainsFunc(secretWords, func(word string) bool { return strings.Contains(name, word) }) {
		return true
	}
	for word := range strings.SplitSeq(name, "_") {
		if slices.Contains(secretAbbreviations, word) {
			return true
		}
	}

	for _, compound := range secretCompounds {
		before, rest, found := strings.Cut(name, compound.second)
		for found {
			_, gap := utf8.DecodeLastRuneInString(before)
			if endsWithAny(before, compound.firsts) || endsWithAny(before[:len(before)-gap], compound.firsts) {
				return true
			}
			before, rest, found = strings.Cut(rest, compound.second)
		}
	}
	return false
}

// looksLikeSecret finds private keys, URLs with a password, well-known kinds of token, and text such as password=….
// Each has a character at which it is looked for, and no look goes past the next such place, so the time is linear.
func looksLikeSecret(text string) bool {
	for i := range len(text) {
		var found bool

		switch text[i] {
		case ':':
			found = isURLWithPassword(text[i:]) || endsWithLabel(text[:i])
		case '=':
			found = endsWithLabel(text[:i])
		case 'P':
			found = strings.HasPrefix(text[i:], "PRIVATE KEY-----")
		case 'A':
			found = startsWord(text, i) && isAWSKey(text[i:])
		case '_':
			found = isGitHubToken(text, i) || isKldToken(text, i)
		case '-':
			found = wordBefore(text, i, "xoxa", "xoxb", "xoxp") // Slack's
		case '.':
			found = strings.HasPrefix(text[i:], ".eyJ") && endsWithJWTHeader(text[:i])
		}

		if found {
			return true
		}
	}
	return false
}

const whiteSpace = " \t\n\f\r"

// isURLWithPassword matches the start ://user:password@.
func isURLWithPassword(text string) bool {
	rest, isURL := strings.CutPrefix(text, "://")
	if !isURL {
		return false
	}

	end := strings.IndexAny(rest, "/@"+whiteSpace)
	if end < 0 || rest[end] != '@' {
		return false
	}
	_, password, _ := strings.Cut(rest[:end], ":")
	return password != ""
}

// endsWithLabel lets the label be in quotes, which are escaped if the text is JSON inside a string.
func endsWithLabel(text string) bool {
	text = strings.TrimRight(text, whiteSpace)
	text = strings.TrimSuffix(text, `"`)
	text = strings.TrimSuffix(text, `\`)

	return slices.ContainsFunc(secretLabels, func(label string) bool {
		return len(text) >= len(label) && strings.EqualFold(text[len(text)-len(label):], label)
	})
}

// isAWSKey matches a start that is AKIA or ASIA and 16 capitals or digits, as a whole word.
func isAWSKey(text string) bool {
	const length = 20

	if len(text) < length || text[:4] != "AKIA" && text[:4] != "ASIA" {
		return false
	}
	endsWord := len(text) == length || !isWordCharacter(text[length])
	return endsWord && strings.Trim(text[:length], "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") == ""
}

func isGitHubToken(text string, underscore int) bool {
	return wordBefore(text, underscore, "ghp", "gho", "ghu", "ghs", "ghr") && startsLikeToken(text[underscore+1:])
}

// isKldToken matches kld_, three letters for the kind of token, and another underscore.
func isKldToken(text string, underscore int) bool {
	rest := text[underscore+1:]
	if !wordBefore(text, underscore, "kld") || len(rest) < 4 || rest[3] != '_' {
		return false
	}
	return strings.Trim(rest[:3], "abcdefghijklmnopqrstuvwxyz") == "" && startsLikeToken(rest[4:])
}

func startsLikeToken(text string) bool {
	const length = 20

	for i := range length {
		if i == len(text) || !isWordCharacter(text[i]) {
			return false
		}
	}
	return true
}

// endsWithJWTHeader matches a word that starts with eyJ, and goes on to the end with ten or more characters of base64.
func endsWithJWTHeader(text string) bool {
	const shortest = len("eyJ") + 10

	for i := len(text) - 1; i >= 0 && (isWordCharacter(text[i]) || text[i] == '-'); i-- {
		if len(text)-i >= shortest && strings.HasPrefix(text[i:], "eyJ") && startsWord(text, i) {
			return true
		}
	}
	return false
}

// wordBefore reports whether one of some words ends at a position, and does not continue another word.
func wordBefore(text string, end int, words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool {
		return strings.HasSuffix(text[:end], word) && startsWord(text, end-len(word))
	})
}

func endsWithAny(text string, suffixes []string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(text, suffix) })
}

func startsWord(text string, i int) bool { return i == 0 || !isWordCharacter(text[i-1]) }

func isWordCharacter(c byte) bool {
	return c == '_' || '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}

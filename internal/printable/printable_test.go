package printable

import (
	"os/exec"
	"testing"

	"jitlens/internal/testenv"
)

func TestText(t *testing.T) {
	for text, want := range map[string]string{
		`größe "a\b"`:     `größe "a\b"`,
		"\x1b[2J\"a\"\n":  `\x1b[2J"a"\n`,
		"a\u202eb\xff\\n": `a\u202eb\xff\n`,
	} {
		if got := Text(text); got != want {
			t.Errorf("Text(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestWordSurvivesTheShell(t *testing.T) {
	bash := testenv.Tool(t, "bash")
	for _, word := range []string{"", "plain/a.b", "a b", "it's", "$(echo x)`echo y`", "a\\'\n\x1b\"b", "*", "~", "größe"} {
		if got, _ := testenv.Run(t, exec.Command(bash, "-c", "printf %s "+Word(word))); got != word {
			t.Errorf("the shell read %s as %q, want %q", Word(word), got, word)
		}
	}
}

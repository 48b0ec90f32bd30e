package source

import (
	"archive/zip"
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"jitlens/recording"
)

func writeFiles(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func zipOf(t *testing.T, name, content string) string {
	t.Helper()
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	entry, err := w.Create(name)
	if err == nil {
		_, err = entry.Write([]byte(content))
	}
	if err := errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func readFrom(t *testing.T, path, name string) (*File, error) {
	t.Helper()
	l, err := Open([]string{path}, []string{"absent"})
	if err != nil {
		return nil, err
	}
	defer l.Close()
	return l.Read(name)
}

func TestLibraryFindsSources(t *testing.T) {
	const cart, text = "com/acme/Cart.java", "package com.acme;\n"
	dir := writeFiles(t, map[string]string{
		"root/" + cart:                        text,
		"build/src/main/java/" + cart:         text,
		"flat/Cart.java":                      text,
		"unpacked/acme.shop/" + cart:          text,
		"unpacked/acme.shop/module-info.java": "",
		"jars/cart-1.0-sources.jar":           zipOf(t, cart, text),
		"jdk/lib/src.zip":                     zipOf(t, "acme.shop/"+cart, text),
		"namesake/Cart.java":                  "package org.other;\n",
		"longer.zip":                          zipOf(t, "tele"+cart, text),
	})
	for _, path := range []string{"root", "build", "flat", "flat/Cart.java", "unpacked", "jars", "jars/cart-1.0-sources.jar", "jdk", "jdk/lib/src.zip"} {
		if file, err := readFrom(t, filepath.Join(dir, path), cart); err != nil || file.Lines[0]+"\n" != text {
			t.Errorf("--source %s: %v, %v", path, file, err)
		}
	}
	for path, name := range map[string]string{"namesake": cart, "longer.zip": cart, "jars": "Cart.java", "root": "../flat/Cart.java"} {
		if file, err := readFrom(t, filepath.Join(dir, path), name); !errors.Is(err, ErrNotFound) {
			t.Errorf("--source %s gave %v, %v for %s", path, file, err, name)
		}
	}
}

func TestLinesAreCountedAsJavacCountsThem(t *testing.T) {
	for _, text := range []string{"a\n\nb\n", "a\r\n\r\nb\r\n", "a\r\rb", "\ufeffa\n\r\nb", "\xff\xfea\x00\n\x00\n\x00b\x00"} {
		file, err := readFrom(t, writeFiles(t, map[string]string{"A.java": text}), "A.java")
		if err != nil || !slices.Equal(file.Lines, []string{"a", "", "b"}) {
			t.Errorf("%q reads as %q, %v", text, file, err)
		}
	}
}

func TestBadSourcesAreNamed(t *testing.T) {
	dir := writeFiles(t, map[string]string{"cut.jar": "PK", "bomb.zip": zipOf(t, "A.java", strings.Repeat("\n", maxFileSize+1))})
	for path, want := range map[string]string{"cut.jar": "cut.jar: zip", "bomb.zip": "over the limit", "absent": "--source takes"} {
		if _, err := readFrom(t, filepath.Join(dir, path), "A.java"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}

func TestDefaultsTakeOnlyTheJDKThatRan(t *testing.T) {
	for _, c := range []struct {
		jdk, vm string
		want    bool
	}{{"21.0.4", "21.0.4+7-LTS", true}, {"1.8.0_412", "25.412-b08", true}, {"21", "21.0.4+7", false}, {"17.0.1", "17.0.15+6", false}} {
		home := writeFiles(t, map[string]string{"release": "OS_NAME=\"Linux\"\nJAVA_VERSION=\"" + c.jdk + "\"\n"})
		rec := &recording.Recording{
			Processes: []recording.Process{{}, {JVM: &recording.JVM{Version: c.vm}}},
			Symbols:   []recording.Symbol{{Module: filepath.Join(home, "lib/server/libjvm.so")}},
		}
		if got := slices.Contains(Defaults(rec), filepath.Join(home, "lib", "src.zip")); got != c.want {
			t.Errorf("JDK %s for the JVM %s: taken is %v", c.jdk, c.vm, got)
		}
	}
}

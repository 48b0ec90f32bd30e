package retransform

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestDumpKeepsEachClassInsideItsFolder(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "out")
	d, err := newDumper(dir)
	if err != nil {
		t.Fatal(err)
	}
	long := strings.Repeat("é", 300)
	files := map[string]string{}
	for _, test := range []struct{ class, want string }{
		{"com/acme/Cart$1", "com/acme/Cart$1.class"},
		{"com/acme/Cart$1", "com/acme/Cart$1.2.class"},
		{"com/acme/CART$1", "com/acme/CART$1.3.class"},
		{"com/acme/Cart$1.2", "com/acme/Cart$1%2E2.class"},
		{"../../x", "%2E%2E/%2E%2E/x.class"},
		{"/x", "%/x.class"},
		{"-rf \n\x00größe", "%2Drf%20%0A%00größe.class"},
		{long + "a", ""},
		{long + "b", ""},
	} {
		path, err := d.write(test.class, []byte(test.class))
		name, _ := filepath.Rel(dir, path)
		if _, taken := files[path]; err != nil || taken || !filepath.IsLocal(name) || test.want != "" && name != test.want {
			t.Errorf("%q went to %q: %v", test.class, name, err)
		}
		files[path] = test.class
	}
	for path, class := range files {
		if content, _ := os.ReadFile(path); string(content) != class {
			t.Errorf("%s holds %q", path, content)
		}
	}
}

package source

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestRootsOfAMultiModuleBuild(t *testing.T) {
	top := filepath.Join(t.TempDir(), "shop [v2]")
	for _, file := range []string{
		".git/HEAD", "settings.gradle.kts", "app/build.gradle.kts",
		"app/src/main/java/com/acme/Main.java",
		"libs/cart/src/main/kotlin/com/acme/Cart.kt",
		"libs/cart/target/generated-sources/annotations/com/acme/Mapper.java",
		"web/node_modules/x/src/main/java/X.java",
	} {
		path := filepath.Join(top, file)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, nil, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(filepath.Join(top, "app"))
	roots := Roots(".")
	want := []string{"src/main/java", "../libs/cart/src/main/kotlin", "../libs/cart/target/generated-sources/annotations", "src", "."}
	if diff := cmp.Diff(want, roots); diff != "" {
		t.Fatal(diff)
	}
	if root, _ := Find(roots, "com/acme/Cart.kt"); root != want[1] {
		t.Errorf("Cart.kt is under %q, want %q", root, want[1])
	}
	if root, ok := Find(roots, "../settings.gradle.kts"); ok {
		t.Errorf("a path left its root, %s", root)
	}
}

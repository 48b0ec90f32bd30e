package classfile

import (
	"strings"
	"testing"
)

const kotlinSMAP = `SMAP
Cart.kt
Kotlin
*S Kotlin
*F
+ 1 Cart.kt
com/acme/CartKt
+ 2 _Collections.kt
kotlin/collections/CollectionsKt___CollectionsKt
+ 3 fake.kt
kotlin/jvm/internal/FakeKt
*L
1#1,10:1
1620#2,3:12
1#3:15
*E
*S KotlinDebug
*F
+ 1 Cart.kt
com/acme/CartKt
*L
5#1:12,3
7#1:15
*E
`

const jspSMAP = `SMAP
index_jsp.java
JSP
*S JSP
*F
+ 0 index.jsp
/shop/index.jsp
1 head.jspf
*L
1,3:40,2
9#1:50
10:51,0
11:51
*E
`

func TestSMAP(t *testing.T) {
	cart := func(line int32) SourceLine { return SourceLine{"Cart.kt", "com/acme/Cart.kt", "com/acme/CartKt", line} }
	for _, test := range []struct {
		smap             string
		line             int32
		source, callSite SourceLine
	}{
		{kotlinSMAP, 4, cart(4), SourceLine{}},
		{kotlinSMAP, 11, SourceLine{}, SourceLine{}},
		{kotlinSMAP, 14, SourceLine{"_Collections.kt", "kotlin/collections/_Collections.kt", "kotlin/collections/CollectionsKt___CollectionsKt", 1622}, cart(5)},
		{kotlinSMAP, 15, cart(7), cart(7)},
		{jspSMAP, 43, SourceLine{"index.jsp", "shop/index.jsp", "", 2}, SourceLine{}},
		{strings.ReplaceAll(jspSMAP, "\n", "\r\n"), 51, SourceLine{"head.jspf", "head.jspf", "", 11}, SourceLine{}},
	} {
		smap, err := ParseSMAP(test.smap)
		if err != nil {
			t.Fatal(err)
		}
		if got, ok := smap.Source(test.line); got != test.source || ok != (got.File != "") {
			t.Errorf("Source(%d) = %v, %t, want %v", test.line, got, ok, test.source)
		}
		if got, _ := smap.CallSite(test.line); got != test.callSite {
			t.Errorf("CallSite(%d) = %v, want %v", test.line, got, test.callSite)
		}
	}
}

func FuzzSMAP(f *testing.F) {
	f.Add(kotlinSMAP, int32(13))
	f.Add(jspSMAP, int32(51))
	f.Fuzz(func(t *testing.T, text string, line int32) {
		smap, _ := ParseSMAP(text)
		if source, ok := smap.Source(line); ok && source.File == "" {
			t.Fatalf("line %d maps to no file", line)
		}
	})
}

package analysis_test

import (
	"fmt"
	"log"

	"jitlens/analysis"
	"jitlens/internal/recordingtest"
	"jitlens/recording"
)

// shop stands for recording.Open("jitlens.jlr").
func shop() *recording.Recording {
	return recordingtest.New().
		Add(60, "main", "com/acme/Shop.main:8 @interpreter > com/acme/Cart.total(ILjava/lang/String;)J:12 + com/acme/Cart.tax:30").
		Add(20, "main", "com/acme/Shop.main:8 @interpreter > com/acme/Cart.total(ILjava/lang/String;)J:14").
		Add(20, "GC Thread#0", "native G1ParScanThreadState::trim_queue").Recording
}

func Example() {
	p, err := analysis.New(shop(), analysis.Options{Filter: analysis.Filter{Thread: "main"}})
	if err != nil {
		log.Fatal(err)
	}
	for _, f := range p.Functions() {
		fmt.Printf("%3.0f%% %3.0f%% %s\n", f.Self.Percent(p.Total), f.Total.Percent(p.Total), f.Key.Name)
	}
	// Output:
	//  75%  75% com.acme.Cart.tax()
	//  25% 100% com.acme.Cart.total(int, String)
	//   0% 100% com.acme.Shop.main()
}

func ExampleProfile_Stack() {
	p, err := analysis.New(shop(), analysis.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for at := range p.Stack(p.Samples[0].Stack) {
		fmt.Printf("%s:%d %s inlined=%t\n", at.File, at.Line, at.Tier, at.Inlined)
	}
	// Output:
	// com/acme/Cart.java:30 c2 inlined=true
	// com/acme/Cart.java:12 c2 inlined=false
	// com/acme/Shop.java:8 interpreter inlined=false
}

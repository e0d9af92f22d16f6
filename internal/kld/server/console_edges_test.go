package server

import (
	"net/url"
	"regexp"
	"strings"
	"testing"

	"kld/internal/api"
	"kld/internal/testkit/must"
)

func TestSigningInNeverLeadsToAnotherHost(t *testing.T) {
	browser := visitor{fixture: newFixture(t, nil)}

	// A redirect cleans all that comes before a query as a path, and a browser reads /\ as //.
	for _, next := range []string{`/ui/x#/../../\other.example`, `/ui/#/../../v1/tokens`, `/ui/a%2Fb/../../v1/tokens`} {
		page := browser.sendForm("POST", "/ui/sign-in?next="+url.QueryEscape(next), url.Values{"token": {operator}})
		must.Equal(t, page.Header.Get("Location"), "/ui/")
	}
}

func TestAHistoryOffersNoRollbackToBeforeAnInstanceLeft(t *testing.T) {
	f := newFixture(t, nil)

	// There are more changes than one page holds.
	for serial := range 25 {
		f.expect(200, "POST", app, state(serial+1, res{Name: "db", Value: strings.Repeat("x", serial)}))
	}
	f.expect(200, "POST", app+"-new", state(1))
	f.expect(200, "POST", app+"/move", `{"addresses":["terraform_data.db"],"to":"default/app-new","apply":true}`)

	v := f.visitorWith(operator)
	first := v.visit("GET", appPage+"/history?address=terraform_data.db").text
	second := v.visit("GET", nextPageOf(t, first)).text

	must.Hold(t, second, "Version 2<")
	must.Equal(t, strings.Count(first+second, "/rollback"), 0)
}

func TestTheOverviewShowsAFirstApplyAndAnEmptyEnvironment(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, "POST", "/v1/environments", `{"name":"fresh"}`)
	f.expect(200, "POST", "/v1/environments", `{"name":"hidden"}`)

	f.expect(200, "LOCK", app, `{"ID":"first","Who":"ci"}`)
	f.expect(200, "LOCK", app+"-given-up", `{"ID":"a","Who":"ci"}`)
	f.expect(200, "UNLOCK", app+"-given-up", `{"ID":"a","Who":"ci"}`)

	f.expect(200, "POST", app+"-deleted", state(1))
	f.expect(200, "DELETE", app+"-deleted", "")
	f.expect(200, "POST", app+"-deleted/recoveries", state(2, res{Name: "db"}))

	overview := decode[api.Overview](f, f.expect(200, "GET", "/v1/overview", ""))
	must.Equal(t, overview.Totals, api.Totals{States: 2, Locked: 1, KeptSaves: 1})

	v := f.visitorWith(operator)
	must.Hold(t, v.visit("GET", "/ui/?only=locked").text, appPage+"/applies", "No version yet")
	must.Hold(t, v.visit("GET", "/ui/?only=kept").text, appPage+"-deleted/saves")
	must.Equal(t, strings.Contains(v.visit("GET", "/ui/?only=locked").text, "fresh"), false)

	page := f.visitorWith(f.automation("fresh", "view")).visit("GET", "/ui/").text
	must.Hold(t, page, f.url+"/v1/states/fresh/NAME")
	must.Equal(t, strings.Contains(page, "/states/hidden") || strings.Contains(page, "/states/default"), false)
}

func TestALongLinkCannotMakeAHugePage(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, "POST", app, state(1, res{Name: "db"}))
	v := f.visitorWith(f.automation("default", "view"))

	for keyBytes, status := range map[int]int{10_000: 200, 200_000: 413} {
		module := `module.a["` + strings.Repeat("x", keyBytes) + `"]` + strings.Repeat(".module.a", 240)
		page := v.visit("GET", appPage+"?module="+url.QueryEscape(module))

		if page.StatusCode != status || len(page.text) > 300_000 {
			t.Errorf("a key of %d bytes gives status %d and %d bytes", keyBytes, page.StatusCode, len(page.text))
		}
	}
}

func TestALockIDIsNeitherAnOptionNorAKeystroke(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, "LOCK", app, `{"ID":"--server=x\u0003\u202e\n","Who":"ci\u202e"}`)

	page := f.visitorWith(operator).visit("GET", appPage+"/unlock").text
	must.Hold(t, page, "kl force-unlock --state "+f.url+app+" -- $")
	must.Equal(t, strings.ContainsAny(page, "\x03\u202e"), false)
}

func TestVersionsOfferOnlyChangesThatCanBeShown(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, "POST", app, state(1, res{Name: "db"}))
	f.expect(200, "POST", app, state(2, res{Name: "db", Value: "2"}))
	f.expect(200, "POST", app, encryptedState(3))

	page := f.visitorWith(operator).visit("GET", appPage+"/versions").text
	must.Hold(t, page, "diff?from=1&amp;to=2", "Stored whole")
	must.Equal(t, strings.Contains(page, "diff?from=2") || strings.Contains(page, "0 instances"), false)
}

func TestAStateWithoutRowsHasNoDeadTab(t *testing.T) {
	f := newFixture(t, nil)
	f.expect(200, "LOCK", app+"-unwritten", `{"ID":"first","Who":"ci"}`)
	f.expect(200, "POST", app+"-encrypted", encryptedState(1))
	f.expect(200, "POST", app+"-deleted", state(1))
	f.expect(200, "DELETE", app+"-deleted", "")

	v := f.visitorWith(operator)
	links := regexp.MustCompile(`href="(/ui/states/[^"]*)"`)

	for _, suffix := range []string{"-unwritten", "-encrypted", "-deleted"} {
		page := v.visit("GET", appPage+suffix+"/applies").text
		must.Hold(t, page, "Kept saves")

		for _, link := range links.FindAllStringSubmatch(page, -1) {
			if status := v.visit("GET", link[1]).StatusCode; status != 200 {
				t.Errorf("%s gives %d", link[1], status)
			}
		}
	}
}

func encryptedState(serial int) string {
	return strings.Replace(state(serial), `"version":4`, `"encryption_version":"v0","encrypted_data":"AAAA"`, 1)
}

func nextPageOf(t *testing.T, page string) string {
	before, _, found := strings.Cut(page, `" rel="next"`)
	must.Equal(t, found, true)

	return strings.ReplaceAll(before[strings.LastIndexByte(before, '"')+1:], "&amp;", "&")
}

func TestLongKeysCannotMakeAHugePage(t *testing.T) {
	f := newFixture(t, nil)

	var keys []string
	for i := range 100 {
		keys = append(keys, `"`+strings.Repeat("<", 20_000+i)+`"`)
	}
	f.expect(200, "POST", app, state(1, res{Name: "db", Keys: keys}))

	must.Hold(t, f.visitorWith(operator).visit("GET", appPage+"/resources").text, "would be larger than 4 MiB")
}

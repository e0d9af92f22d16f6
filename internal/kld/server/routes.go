package server

import (
	"net/http"

	"kld/internal/kld/access"
)

// route says who may call a method on a path, what that costs, and which handler answers.
type route struct {
	method string
	path   string
	rule   access.Rule
	cost   cost
	serve  func(*request) error
}

// routes is the whole API, and console.go has those of the console. docs/openapi.yaml must list the same.
func (s *Server) routes() []route {
	const (
		get    = http.MethodGet
		head   = http.MethodHead
		post   = http.MethodPost
		put    = http.MethodPut
		remove = http.MethodDelete

		state       = "/v1/states/:environment/:state"
		apply       = state + "/applies/:apply"
		recovery    = state + "/recoveries/:recovery"
		environment = "/v1/environments/:environment"
	)

	return []route{
		// Monitoring.
		{get, "/healthz", access.Public, free, s.health},
		{head, "/healthz", access.Public, free, s.health},
		{get, "/readyz", access.Public, vital, s.readiness},
		{head, "/readyz", access.Public, vital, s.readiness},
		{get, "/metrics", access.Public, free, s.scrape},

		// The HTTP backend of the binaries, and a state's versions.
		{get, state, access.Read, query, s.getState},
		{post, state, access.Write, change.with(stateFile), s.postState},
		{put, state, access.Write, change.with(stateFile), s.postState},
		{remove, state, access.Admin, change, s.deleteState},
		{"LOCK", state, access.Write, change, s.lock},
		{"UNLOCK", state, access.Write, vital, s.unlock},
		// For proxies that pass only standard methods.
		{post, state + "/lock", access.Write, change, s.lock},
		{remove, state + "/lock", access.Write, vital, s.unlock},
		{get, state + "/status", access.View, query, s.status},
		{get, state + "/size", access.View, query, s.size},
		{get, state + "/versions", access.View, query, s.listVersions},
		{get, state + "/versions/:version", access.Read, query, s.getVersion},

		// Plans.
		{post, state + "/closure", access.View, query.with(addresses), s.closure},
		{post, state + "/slice", access.Read, query.with(addresses), s.slice},
		{post, state + "/survey", access.Read, scan.with(addresses), s.survey},
		{post, state + "/presence", access.View, query.with(addresses), s.presence},
		{post, state + "/plans", access.Read, query.with(addresses), s.reportPlan},
		{post, state + "/origins", access.Write, change.with(addresses), s.recordOrigins},
		{post, state + "/precedents", access.Read, query.with(addresses), s.precedents},
		{post, state + "/record/compare", access.Read, scan.with(addresses), s.compareRecord},
		{put, state + "/record", access.Write, change.with(fingerprints), s.replaceRecord},

		// Drift.
		{get, state + "/drift", access.View, scan, s.listDrift},
		{post, state + "/drift", access.Read, change.with(fingerprints), s.reportDrift},
		{get, state + "/drift/queue", access.Read, scan, s.driftQueue},
		{post, state + "/drift/claims", access.Read, change.with(addresses), s.claimParts},

		// Applies.
		{get, state + "/applies", access.View, query, s.listApplies},
		{post, state + "/applies", access.Write, change.with(addresses), s.beginApply},
		{post, apply + "/heartbeat", access.Write, vital, s.renewApply},
		{post, apply + "/finish", access.Write, vital.with(fingerprints), s.finishApply},
		{get, apply + "/state", access.UseSlice, vital, s.getSlice},
		{post, apply + "/state", access.SaveSlice, vital.with(saveFile), s.saveSlice},
		{put, apply + "/state", access.SaveSlice, vital.with(saveFile), s.saveSlice},
		{post, apply + "/lock", access.UseSlice, vital, s.lockSlice},
		{remove, apply + "/lock", access.UseSlice, vital, s.unlockSlice},

		// Inspection and repair.
		{get, state + "/resources", access.View, scan, s.listResources},
		{get, state + "/resource", access.View, query, s.getResource},
		{get, state + "/history", access.View, scan, s.history},
		{get, state + "/blame", access.View, scan, s.blame},
		{get, state + "/diff", access.View, scan, s.diff},
		{post, state + "/rollback", access.Write, change.with(addresses), s.rollback},
		{post, state + "/remove", access.Write, change.with(addresses), s.removeInstances},
		{post, state + "/rename", access.Write, change.with(addresses), s.renameInstances},
		{post, state + "/move", access.Write, change.with(addresses), s.moveInstances},
		{post, state + "/recoveries", access.Write, vital.with(saveFile), s.keepSave},
		{get, recovery, access.Read, query, s.getKeptSave},
		{remove, recovery, access.Write, change, s.dismissKeptSave},
		{post, recovery + "/merge", access.Write, change.with(addresses), s.mergeKeptSave},

		// Finding one's way, as the console does.
		{get, "/v1/overview", access.SignedIn, scan, s.overview},
		{get, "/v1/search", access.SignedIn, scan, s.searchAll},
		{get, state + "/search", access.View, scan, s.searchState},
		{get, state + "/contents", access.View, scan, s.contents},
		{get, state + "/neighbours", access.View, scan, s.neighbours},
		{get, state + "/output-values", access.View, scan, s.listOutputValues},
		{get, state + "/drift/findings", access.View, query, s.listFindings},
		{get, state + "/drift/coverage", access.View, scan, s.coverage},
		{get, state + "/waits", access.View, query, s.listWaits},
		{get, apply, access.View, query, s.getApply},
		{post, state + "/reveal", access.Read, query, s.reveal},

		// States that read one another.
		{get, state + "/outputs", access.Outputs, query, s.getOutputs},
		{head, state + "/outputs", access.Outputs, query, s.headOutputs},
		{put, state + "/shares/:recipient", access.Grantor, change, s.openOutputs},
		{remove, state + "/shares/:recipient", access.Admin, change, s.closeOutputs},
		{get, environment + "/shares", access.Admin, query, s.listShares},
		{get, state + "/readers", access.View, query, s.listReaders},
		{get, "/v1/links", access.SignedIn, scan, s.listLinks},
		{put, state + "/uses", access.Write, change.with(addresses), s.recordOutputUses},

		// Environments, members, tokens and the audit trail.
		{get, "/v1/whoami", access.SignedIn, query, s.whoami},
		{get, "/v1/environments", access.SignedIn, query, s.listEnvironments},
		{post, "/v1/environments", access.Operator, change, s.createEnvironment},
		{remove, environment, access.Operator, change, s.deleteEnvironment},
		{get, environment + "/states", access.View, query, s.listStates},
		{get, environment + "/resources", access.View, scan, s.searchResources},
		{get, environment + "/audit", access.Admin, query, s.audit},
		{get, environment + "/grants", access.Admin, query, s.listGrants},
		{put, environment + "/grants/:member", access.Grantor, change, s.setGrant},
		{remove, environment + "/grants/:member", access.Admin, change, s.revokeGrant},
		{get, "/v1/members", access.Operator, query, s.listMembers},
		{post, "/v1/members", access.Operator, change, s.addMember},
		{remove, "/v1/members/:member", access.Operator, change, s.removeMember},
		{get, "/v1/tokens", access.SignedIn, query, s.listTokens},
		{post, "/v1/tokens", access.SignedIn, change, s.createToken},
		{remove, "/v1/tokens/:token", access.SignedIn, change, s.revokeToken},
		{post, "/v1/tokens/:token/renew", access.SignedIn, change, s.renewToken},
		{get, "/v1/audit", access.Operator, query, s.audit},

		// Jobs and people for whom an issuer vouches.
		{get, "/v1/trusts", access.SignedIn, query, s.listTrusts},
		{post, "/v1/trusts", access.SignedIn, change, s.createTrust},
		{remove, "/v1/trusts/:trust", access.SignedIn, change, s.removeTrust},
		{get, environment + "/group-grants", access.Admin, query, s.listGroupGrants},
		{put, environment + "/group-grants", access.Grantor, change, s.setGroupGrant},
		{remove, environment + "/group-grants", access.Admin, change, s.revokeGroupGrant},
		// These wait for an issuer, so they take a place only for each piece of their work on the database.
		{post, "/v1/tokens/exchange", access.Public, free, s.exchangeToken},
		{post, "/v1/sign-in/start", access.Public, free, s.startSignIn},
		{post, "/v1/sign-in/finish", access.Public, free, s.finishSignIn},
	}
}

func (s *Server) health(r *request) error { return r.done(nil) }

func (s *Server) readiness(r *request) error { return r.done(s.store.Ping(r.ctx)) }

func (s *Server) scrape(r *request) error {
	s.metrics.Handler().ServeHTTP(r.gin.Writer, r.gin.Request)
	return nil
}

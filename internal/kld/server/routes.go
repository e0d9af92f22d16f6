package server

import (
	"net/http"

	"kld/internal/kld/access"
)

// route says who may call a method on a path, and which handler answers.
type route struct {
	method string
	path   string
	rule   access.Rule
	serve  func(*request) error
}

// routes is the whole API. docs/openapi.yaml must list the same.
func (s *Server) routes() []route {
	const (
		get    = http.MethodGet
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
		{get, "/healthz", access.Public, s.health},
		{get, "/readyz", access.Public, s.readiness},
		{get, "/metrics", access.Public, s.scrape},

		// The HTTP backend of the binaries, and a state's versions.
		{get, state, access.Read, s.getState},
		{post, state, access.Write, s.postState},
		{remove, state, access.Admin, s.deleteState},
		{"LOCK", state, access.Write, s.lock},
		{"UNLOCK", state, access.Write, s.unlock},
		// For proxies that pass only standard methods.
		{post, state + "/lock", access.Write, s.lock},
		{remove, state + "/lock", access.Write, s.unlock},
		{get, state + "/status", access.View, s.status},
		{get, state + "/versions", access.View, s.listVersions},
		{get, state + "/versions/:version", access.Read, s.getVersion},

		// Plans.
		{post, state + "/closure", access.View, s.closure},
		{post, state + "/slice", access.Read, s.slice},
		{post, state + "/survey", access.Read, s.survey},
		{post, state + "/presence", access.View, s.presence},
		{post, state + "/plans", access.Read, s.reportPlan},
		{post, state + "/origins", access.Write, s.recordOrigins},
		{post, state + "/precedents", access.Read, s.precedents},
		{post, state + "/record/compare", access.Read, s.compareRecord},
		{put, state + "/record", access.Write, s.replaceRecord},

		// Drift.
		{get, state + "/drift", access.View, s.listDrift},
		{post, state + "/drift", access.Read, s.reportDrift},
		{get, state + "/drift/queue", access.Read, s.driftQueue},
		{post, state + "/drift/claims", access.Read, s.claimParts},

		// Applies.
		{get, state + "/applies", access.View, s.listApplies},
		{post, state + "/applies", access.Write, s.beginApply},
		{post, apply + "/heartbeat", access.Write, s.renewApply},
		{post, apply + "/finish", access.Write, s.finishApply},
		{get, apply + "/state", access.UseSlice, s.getSlice},
		{post, apply + "/state", access.SaveSlice, s.saveSlice},
		{post, apply + "/lock", access.UseSlice, s.lockSlice},
		{remove, apply + "/lock", access.UseSlice, s.unlockSlice},

		// Inspection and repair.
		{get, state + "/resources", access.View, s.listResources},
		{get, state + "/resource", access.View, s.getResource},
		{get, state + "/history", access.View, s.history},
		{get, state + "/blame", access.View, s.blame},
		{get, state + "/diff", access.View, s.diff},
		{post, state + "/rollback", access.Write, s.rollback},
		{post, state + "/remove", access.Write, s.removeInstances},
		{post, state + "/rename", access.Write, s.renameInstances},
		{post, state + "/recoveries", access.Write, s.keepSave},
		{get, recovery, access.Read, s.getKeptSave},
		{remove, recovery, access.Write, s.dismissKeptSave},
		{post, recovery + "/merge", access.Write, s.mergeKeptSave},

		// States that read one another.
		{get, state + "/outputs", access.Outputs, s.getOutputs},
		{http.MethodHead, state + "/outputs", access.Outputs, s.headOutputs},
		{put, state + "/shares/:recipient", access.Admin, s.openOutputs},
		{remove, state + "/shares/:recipient", access.Admin, s.closeOutputs},
		{get, environment + "/shares", access.Admin, s.listShares},
		{get, state + "/readers", access.View, s.listReaders},
		{get, "/v1/links", access.SignedIn, s.listLinks},
		{put, state + "/uses", access.Write, s.recordOutputUses},

		// Environments, members, tokens and the audit trail.
		{get, "/v1/whoami", access.SignedIn, s.whoami},
		{get, "/v1/environments", access.SignedIn, s.listEnvironments},
		{post, "/v1/environments", access.Operator, s.createEnvironment},
		{remove, environment, access.Operator, s.deleteEnvironment},
		{get, environment + "/states", access.View, s.listStates},
		{get, environment + "/resources", access.View, s.searchResources},
		{get, environment + "/audit", access.Admin, s.audit},
		{get, environment + "/grants", access.Admin, s.listGrants},
		{put, environment + "/grants/:member", access.Admin, s.setGrant},
		{remove, environment + "/grants/:member", access.Admin, s.revokeGrant},
		{get, "/v1/members", access.Operator, s.listMembers},
		{post, "/v1/members", access.Operator, s.addMember},
		{remove, "/v1/members/:member", access.Operator, s.removeMember},
		{get, "/v1/tokens", access.SignedIn, s.listTokens},
		{post, "/v1/tokens", access.SignedIn, s.createToken},
		{remove, "/v1/tokens/:token", access.SignedIn, s.revokeToken},
		{get, "/v1/audit", access.Operator, s.audit},
	}
}

func (s *Server) health(r *request) error { return r.done(nil) }

func (s *Server) readiness(r *request) error { return r.done(s.store.Ping(r.ctx)) }

func (s *Server) scrape(r *request) error {
	s.metrics.Handler().ServeHTTP(r.gin.Writer, r.gin.Request)
	return nil
}

package server

import (
	"strconv"
	"strings"

	"kld/internal/api"
	"kld/internal/attrs"
	"kld/internal/kld/access"
	"kld/pkg/addr"
	"kld/pkg/model"
	"kld/pkg/statefile"
	"kld/pkg/store"
)

// statesPerQuery is how many heads a search fetches at a time. It goes on until its page is full or no state is left.
const statesPerQuery = 200

// maxConditions is the most attribute filters in one request, each of which may search every object.
const maxConditions = 32

// instanceCursor is a place in a list of instances. It pins the version, so that pages fit together while others write.
type instanceCursor struct {
	State   string
	Version int64
	store.Position
}

// listedInstance is an instance with its place in the list.
type listedInstance struct {
	model.InstanceSummary
	cursor instanceCursor
}

func cursorOf(instance listedInstance) instanceCursor { return instance.cursor }

func summariesOf(instances []listedInstance) []model.InstanceSummary {
	summaries := make([]model.InstanceSummary, len(instances))
	for i, instance := range instances {
		summaries[i] = instance.InstanceSummary
	}
	return summaries
}

// listResources lists the instances of one state.
func (s *Server) listResources(r *request) error {
	if err := r.requireFilters("type", "module", "provider", "address", "target", "attribute", "at"); err != nil {
		return err
	}

	filter, err := r.instanceFilter()
	if err != nil {
		return err
	}

	var version int64
	fetch := func(after instanceCursor, limit int) ([]listedInstance, error) {
		at := r.gin.Query("at")
		if after.Version > 0 {
			at = strconv.FormatInt(after.Version, 10)
		}

		snapshot, err := r.rowsAt(at)
		if err != nil {
			return nil, err
		}

		version = snapshot.Number
		return s.instancesIn(r, snapshot, filter, after.Position, limit)
	}
	instances, page, err := paged(r, instanceCursor{}, cursorOf, fetch)
	if err != nil {
		return err
	}

	return reply(r, api.Resources{Version: version, Resources: summariesOf(instances), Page: page})
}

// searchResources lists instances across the heads of an environment's states.
func (s *Server) searchResources(r *request) error {
	if err := r.requireFilters("type", "module", "provider", "address", "attribute"); err != nil {
		return err
	}
	if err := r.requireEnvironment(); err != nil {
		return err
	}

	filter, err := r.instanceFilter()
	if err != nil {
		return err
	}

	var skipped []string
	fetch := func(after instanceCursor, limit int) (found []listedInstance, err error) {
		found, skipped, err = s.searchStates(r, filter, after, limit)
		return found, err
	}
	instances, page, err := paged(r, instanceCursor{}, cursorOf, fetch)
	if err != nil {
		return err
	}

	return reply(r, api.Resources{Resources: summariesOf(instances), Skipped: skipped, Page: page})
}

// searchStates goes through the states in the order of their names, until it has found limit instances.
// It also names the states on its way whose resources kld cannot see.
func (s *Server) searchStates(r *request, filter store.InstanceFilter, after instanceCursor, limit int) (found []listedInstance, skipped []string, err error) {
	var queue []model.Snapshot

	// The state in which the page before ended comes first, at the version that it had then.
	if after.State != "" {
		resumed, err := s.store.At(r.ctx, model.StateName{Environment: r.state.Environment, Name: after.State}, after.Version)
		if err != nil {
			return nil, nil, err
		}
		queue = append(queue, resumed)
	}

	for len(found) < limit {
		if len(queue) == 0 {
			queue, err = s.store.States(r.ctx, r.state.Environment, after.State, false, statesPerQuery)
			if err != nil {
				return nil, nil, err
			}
			if len(queue) == 0 {
				break
			}
		}

		snapshot := queue[0]
		queue = queue[1:]
		if snapshot.RequireRows() != nil {
			skipped = append(skipped, snapshot.Name)
		}

		instances, err := s.instancesIn(r, snapshot, filter, after.Position, limit-len(found))
		if err != nil {
			return nil, nil, err
		}
		for _, instance := range instances {
			instance.State = snapshot.Name
			found = append(found, instance)
		}

		// The next state is read from its start.
		after = instanceCursor{State: snapshot.Name}
	}

	return found, skipped, nil
}

func (s *Server) instancesIn(r *request, snapshot model.Snapshot, filter store.InstanceFilter, after store.Position, limit int) ([]listedInstance, error) {
	stored, err := s.store.Instances(r.ctx, snapshot, filter, after, limit)
	if err != nil {
		return nil, err
	}

	instances := make([]listedInstance, len(stored))
	for i, instance := range stored {
		instances[i] = listedInstance{
			InstanceSummary: instance.InstanceSummary,
			cursor:          instanceCursor{State: snapshot.Name, Version: snapshot.Number, Position: instance.Position},
		}
	}
	return instances, nil
}

// instanceFilter reads the filters of a list of instances from the query.
func (r *request) instanceFilter() (store.InstanceFilter, error) {
	modulePath := r.gin.Query("module")
	if modulePath != "" && !strings.HasPrefix(modulePath, "module.") {
		modulePath = "module." + modulePath
	}
	module, err := addr.ParseModuleInstance(modulePath)
	if err != nil {
		return store.InstanceFilter{}, badParam("%v", err)
	}

	filter := store.InstanceFilter{
		Type:     r.gin.Query("type"),
		Provider: r.gin.Query("provider"),
		Pattern:  r.gin.Query("address"),
		Module:   module,
	}

	if text := r.gin.Query("target"); text != "" {
		filter.Target, err = addr.ParseTarget(text)
		if err != nil {
			return store.InstanceFilter{}, badParam("%v", err)
		}
		if modulePath != "" {
			return store.InstanceFilter{}, badParam("give either target or module")
		}
	}

	// Matching a module takes the square of its depth.
	if max(len(module.Module().String()), len(filter.Target.Module().String())) > api.MaxName {
		return store.InstanceFilter{}, badParam("the address of a module has at most %d bytes, not counting its keys", api.MaxName)
	}

	conditions := r.gin.QueryArray("attribute")
	if len(conditions) > maxConditions {
		return store.InstanceFilter{}, badParam("the request has %d attribute filters, and the limit is %d", len(conditions), maxConditions)
	}
	if len(conditions) == 0 {
		return filter, nil
	}

	// Whether a guess matches would give the value away.
	if err := access.RequireRole(r.caller, r.state.Environment, model.Read); err != nil {
		return store.InstanceFilter{}, err
	}
	return withAttributes(filter, conditions)
}

// withAttributes narrows a filter to the instances that meet every condition, each written PATH=VALUE.
func withAttributes(filter store.InstanceFilter, conditions []string) (store.InstanceFilter, error) {
	var matchers []func(body []byte) bool
	for _, condition := range conditions {
		path, value, ok := strings.Cut(condition, "=")
		if !ok || path == "" {
			return filter, badParam("an attribute filter is written PATH=VALUE, as in tags.team=web")
		}

		// The database can look up an id, which spares reading every instance.
		if path == "id" {
			filter.ID = value
		}
		matchers = append(matchers, attrs.Matcher(path, value))
	}

	filter.Match = func(object statefile.Object) bool {
		for _, matches := range matchers {
			if !matches(object.Body) {
				return false
			}
		}
		return true
	}
	return filter, nil
}

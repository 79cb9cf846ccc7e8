#include "record/crew.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <strings.h>
#include <sys/eventfd.h>

struct member {
	struct crew *crew;
	struct cpu_list drained_cpus, home_cpus;
	struct drain drain;
	pthread_t thread;
	bool running;
	struct stint_error *error;
};

struct crew {
	/// Fixed once threads run.
	VECTOR_OF(struct member);
	/// Becomes readable when `stopping` is set.
	int stop_fd;
	/// Of all the stagings.
	int call_fd;
	bool only_stages;
	atomic_bool stopping, failed;
};

static struct stint_error *add_member(struct crew *crew, const char *drained, const char *home)
{
	struct member *member = VECTOR_ADD(crew);
	TRY_ALLOC(member);
	member->crew = crew;
	TRY(cpu_list_parse(drained, &member->drained_cpus));
	return cpu_list_parse(home, &member->home_cpus);
}

static struct member *member_for(const struct crew *crew, int cpu)
{
	FOR_EACH(member, crew)
		if (cpu_list_has(&member->drained_cpus, cpu))
			return member;
	return NULL;
}

/// Neither a ring nor the machine has any of them.
static bool are_absent(const struct cpu_list *cpus, const struct rings *rings, const struct cpu_list *online)
{
	FOR_EACH(ring, rings)
		if (cpu_list_has(cpus, ring->key.cpu))
			return false;
	FOR_EACH(cpu, cpus)
		if (cpu_list_has(online, *cpu))
			return false;
	return true;
}

static struct stint_error *check_last_member(const struct crew *crew, const struct rings *rings, const char *drained,
					     const char *home)
{
	const struct member *member = VECTOR_LAST(crew);
	FOR_EACH(cpu, &member->drained_cpus)
		if (member_for(crew, *cpu) != member)
			return error_cure(error_new(STINT_ERROR_USAGE, "--threads gives CPU %d to two threads", *cpu),
					  "Name it before only one of the slashes.");
	SCOPED(cpu_list) online = { 0 };
	TRY(cpu_list_of_machine("online", &online));
	const char *absent = are_absent(&member->drained_cpus, rings, &online) ? drained
			     : are_absent(&member->home_cpus, rings, &online)  ? home
									       : NULL;
	return absent ? error_cure(error_new(STINT_ERROR_NOT_FOUND, "no CPU of '%s' in --threads is online", absent),
				   "`lscpu` lists those that are.")
		      : NULL;
}

static struct stint_error *add_listed_members(struct crew *crew, const char *layout, const struct rings *rings)
{
	AUTO_FREE char *copy = strdup(layout);
	TRY_ALLOC(copy);
	for (char *rest = copy; rest;) {
		char *home = strsep(&rest, ":");
		const char *drained = strsep(&home, "/");
		if (!home)
			return error_cure(error_new(STINT_ERROR_USAGE, "'%s' is no layout for --threads", layout),
					  "Give cpu, core, package, numa, or lists such as 0-3/3:4-7/4.");
		TRY(add_member(crew, drained, home));
		TRY(check_last_member(crew, rings, drained, home));
	}
	return NULL;
}

/// Whether LAYOUT names a kind of neighbourhood. If so, CPUS gets the one that CPU is in.
static bool find_neighbours(const char *layout, int cpu, struct text *cpus)
{
	const char *found = NULL;
	if (!strcasecmp(layout, "core")) {
		found = setting_text(cpus, "/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu);
	} else if (!strcasecmp(layout, "package")) {
		found = setting_text(cpus, "/sys/devices/system/cpu/cpu%d/topology/core_siblings_list", cpu);
	} else if (!strcasecmp(layout, "numa")) {
		for (int node = 0; !found && node < 1024; node++)
			found = setting_text(cpus, "/sys/devices/system/cpu/cpu%d/node%d/cpulist", cpu, node);
	} else if (*layout && strcasecmp(layout, "cpu") != 0) {
		return false;
	}
	if (!found)
		text_format(cpus, "%d", cpu);
	return true;
}

static struct stint_error *give_ring(struct crew *crew, const char *layout, const struct rings *rings,
				     struct ring *ring, struct member **out)
{
	SCOPED(text) neighbours = { 0 };
	if (!member_for(crew, ring->key.cpu) && find_neighbours(layout, ring->key.cpu, &neighbours))
		TRY(add_member(crew, text_string(&neighbours), text_string(&neighbours)));
	else if (!crew->count)
		TRY(add_listed_members(crew, layout, rings));
	// No ring is left undrained, such as the tracker's on a CPU that the lists leave out.
	*out = member_for(crew, ring->key.cpu) ?: crew->items;
	TRY_ALLOC(*out && VECTOR_PUSH(&(*out)->drain.rings, (struct drained_ring){ ring, { .fd = -1 } }));
	return NULL;
}

static struct stint_error *give_parts(struct crew *crew, const char *layout, struct rings *rings,
				      const struct drain *model, unsigned compression_level)
{
	FOR_EACH(ring, rings) {
		struct member *member;
		TRY(give_ring(crew, layout, rings, ring, &member));
		bool joins_first = ring->key.use == RING_SIDE_BAND && member->drain.rings.count > 1;
		TRY(joins_first ? NULL : writer_add_part(model->writer, &VECTOR_LAST(&member->drain.rings)->part));
	}
	FOR_EACH(member, crew) {
		member->drain.layouts = model->layouts;
		member->drain.mapped = model->mapped;
		member->drain.least_bytes = model->least_bytes;
		if (compression_level)
			TRY(compressor_new(compression_level, &member->drain.compressor));
	}
	return NULL;
}

/// The first of MODEL's rings are RINGS. The others are the instruments', which may need a pass at any record.
static struct stint_error *give_stagings(struct crew *crew, const char *layout, struct rings *rings,
					 struct drain *model)
{
	for (size_t i = 0; i < rings->count; i++) {
		struct drained_ring *drained = &model->rings.items[i];
		struct member *member;
		TRY(give_ring(crew, layout, rings, drained->ring, &member));
		// A new process must be heard of at once, and a loss of mappings is found by draining.
		if (drained->ring->has_mappings || drained->ring->key.use == RING_SIDE_BAND) {
			member->drain.rings.count--;
			continue;
		}
		TRY_ALLOC(drained->staging = staging_new(drained->ring, model->backlog, crew->call_fd));
		VECTOR_LAST(&member->drain.rings)->staging = drained->staging;
	}
	return model->rings.count ? writer_add_part(model->writer, &model->rings.items->part) : NULL;
}

struct stint_error *crew_new(const char *layout, struct rings *rings, struct drain *model, unsigned compression_level,
			     struct crew **out)
{
	OWNED(crew) crew = calloc(1, sizeof(*crew));
	TRY_ALLOC(crew);
	crew->stop_fd = eventfd(0, EFD_CLOEXEC);
	crew->call_fd = eventfd(0, EFD_CLOEXEC | EFD_SEMAPHORE);
	if (crew->stop_fd < 0 || crew->call_fd < 0)
		return error_system(errno, "cannot prepare threads");
	crew->only_stages = model->backlog;
	TRY(crew->only_stages ? give_stagings(crew, layout, rings, model)
			      : give_parts(crew, layout, rings, model, compression_level));
	*out = TAKE(crew);
	return NULL;
}

static struct stint_error *stage_rings(const struct drain *drain)
{
	FOR_EACH(drained, &drain->rings)
		TRY(staging_fill(drained->staging));
	return NULL;
}

static struct stint_error *drain_until_stopped(struct member *member)
{
	const struct crew *crew = member->crew;
	for (bool last = false; !last;) {
		TRY(drain_wait(&member->drain, &crew->stop_fd, 1,
			       crew->only_stages ? STAGING_INTERVAL_MS : DRAIN_INTERVAL_MS));
		last = crew->stopping;
		TRY(crew->only_stages ? stage_rings(&member->drain) : drain_rings(&member->drain, last));
	}
	return NULL;
}

static void *run_member(void *context)
{
	struct member *member = context;
	cpu_set_t home;
	CPU_ZERO(&home);
	FOR_EACH(cpu, &member->home_cpus)
		CPU_SET(*cpu, &home);
	// If those CPUs are not ours to use, it runs anywhere.
	sched_setaffinity(0, sizeof(home), &home);
	member->error = drain_until_stopped(member);
	if (member->error)
		member->crew->failed = true;
	return NULL;
}

struct stint_error *crew_start(struct crew *crew)
{
	FOR_EACH(member, crew) {
		if (!member->drain.rings.count)
			continue;
		int failure = pthread_create(&member->thread, NULL, run_member, member);
		if (failure)
			return error_system(failure, "cannot start a thread");
		member->running = true;
	}
	return NULL;
}

bool crew_has_failed(const struct crew *crew)
{
	return crew->failed;
}

uint64_t crew_bytes(const struct crew *crew)
{
	uint64_t bytes = 0;
	FOR_EACH(member, crew)
		bytes += member->drain.part_bytes;
	return bytes;
}

static void join_all(struct crew *crew)
{
	crew->stopping = true;
	eventfd_write(crew->stop_fd, 1);
	FOR_EACH(member, crew) {
		if (member->running)
			pthread_join(member->thread, NULL);
		member->running = false;
	}
}

struct stint_error *crew_stop(struct crew *crew, struct drain *into)
{
	join_all(crew);
	FOR_EACH(member, crew) {
		drain_tally_add(&into->tally, &member->drain.tally);
		mapped_files_mark_hits(into->mapped, &member->drain.hit_pages);
	}
	FOR_EACH(member, crew)
		TRY(TAKE(member->error));
	return NULL;
}

void crew_free(struct crew *crew)
{
	join_all(crew);
	FOR_EACH(member, crew) {
		cpu_list_release(&member->drained_cpus);
		cpu_list_release(&member->home_cpus);
		FOR_EACH(drained, &member->drain.rings)
			staging_free(drained->staging);
		drain_release(&member->drain);
		stint_error_free(member->error);
	}
	auto_close(&crew->stop_fd);
	auto_close(&crew->call_fd);
	VECTOR_RELEASE(crew);
	free(crew);
}

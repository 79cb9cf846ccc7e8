#include "kernel/workload.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum {
	EXIT_NOT_RUN = 127
};

static _Noreturn void wait_and_exec(int leash, char *const *argv, char *const *variables,
				    const struct workload_heritage *heritage, bool output_to_stderr)
{
	prctl(PR_SET_NAME, "perf-exec");
	if (output_to_stderr)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	setrlimit(RLIMIT_NOFILE, &heritage->descriptor_limit);
	char go;
	if (TEMP_FAILURE_RETRY(read(leash, &go, 1)) == 1) {
		sigprocmask(SIG_SETMASK, &heritage->signal_mask, NULL);
		execvpe(argv[0], argv, variables);
		int failure = errno;
		send(leash, &failure, sizeof(failure), MSG_NOSIGNAL);
	}
	_exit(EXIT_NOT_RUN);
}

struct stint_error *workload_hold(char *const *argv, const struct environment *environment,
				  const struct workload_heritage *heritage, bool output_to_stderr,
				  struct workload **out)
{
	AUTO_FREE char **variables = environment_whole(environment);
	TRY_ALLOC(variables);
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return error_system(errno, "cannot start %s", argv[0]);
	AUTO_CLOSE int ours = ends[0];
	AUTO_CLOSE int theirs = ends[1];
	pid_t pid = fork();
	if (pid < 0)
		return error_system(errno, "cannot start %s", argv[0]);
	if (!pid) {
		close(ours);
		wait_and_exec(theirs, argv, variables, heritage, output_to_stderr);
	}
	struct workload *workload = malloc(sizeof(*workload));
	TRY_ALLOC(workload);
	*workload = (struct workload){ .pid = pid, .program = argv[0], .leash = take_fd(&ours) };
	*out = workload;
	return NULL;
}

/// Looks where execvp() will.
static bool find_program(const char *name, struct stat *status)
{
	if (strchr(name, '/'))
		return !stat(name, status);
	for (const char *folder = getenv("PATH") ?: "/bin:/usr/bin";; folder++) {
		int length = (int)strcspn(folder, ":");
		char path[PATH_MAX];
		snprintf(path, sizeof(path), "%.*s%s%s", length, folder, length ? "/" : "", name);
		if (!stat(path, status) && S_ISREG(status->st_mode) && !eaccess(path, X_OK))
			return true;
		if (!*(folder += length))
			return false;
	}
}

void workload_mind_privilege(const struct workload *workload, const struct notes *notes)
{
	struct stat status;
	if (!find_program(workload->program, &status) || prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) > 0)
		return;
	bool user = status.st_mode & S_ISUID && status.st_uid != geteuid();
	if (user || (status.st_mode & S_ISGID && status.st_gid != getegid()))
		note(notes, NOTE_WARNING,
		     "%s is set-%s-ID, so the kernel stops measuring it as it starts. Run stint itself as that %s, or "
		     "use -a.",
		     workload->program, user ? "user" : "group", user ? "user" : "group");
}

struct stint_error *workload_start(struct workload *workload)
{
	AUTO_CLOSE int leash = take_fd(&workload->leash);
	if (send(leash, "", 1, MSG_NOSIGNAL) < 0)
		return error_system(errno, "cannot start %s", workload->program);
	// A successful exec closes the other end.
	int failure;
	if (TEMP_FAILURE_RETRY(read(leash, &failure, sizeof(failure))) != sizeof(failure))
		return NULL;
	workload_finish(workload, 0);
	return error_system(failure, "cannot run %s", workload->program);
}

/// It stays a zombie, so that /proc still tells of it and its pid is not used again.
static bool await_end(struct workload *workload, int options)
{
	siginfo_t end = { 0 };
	if (workload->ended)
		return true;
	// Unlike the C library's function, the system call gives the usage too.
	long failed = TEMP_FAILURE_RETRY(
		syscall(SYS_waitid, P_PID, workload->pid, &end, WEXITED | WNOWAIT | options, &workload->usage));
	if (end.si_code == CLD_EXITED)
		workload->wait_status = W_EXITCODE(end.si_status, 0);
	else if (end.si_pid)
		workload->wait_status = end.si_status | (end.si_code == CLD_DUMPED ? WCOREFLAG : 0);
	return workload->ended = failed || end.si_pid;
}

bool workload_has_ended(struct workload *workload)
{
	return await_end(workload, WNOHANG);
}

void workload_finish(struct workload *workload, int signal)
{
	if (signal && !workload_has_ended(workload))
		kill(workload->pid, signal);
	await_end(workload, 0);
}

void workload_free(struct workload *workload)
{
	if (workload->leash >= 0) {
		close(workload->leash);
		workload_finish(workload, SIGKILL);
	} else if (!workload_has_ended(workload)) {
		kill(workload->pid, SIGTERM);
	}
	if (workload->ended)
		waitpid(workload->pid, NULL, WNOHANG);
	free(workload);
}

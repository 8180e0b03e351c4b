import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { gitEnvironment } from '../repository.js';
import type { Answer, GitHubRequest } from './http.js';

const SETTINGS = ['-c', 'uploadpack.allowAnySHA1InWant=true', '-c', 'http.receivepack=true'];

/** Answers a request of Git's own protocol. Like GitHub, it lets a client fetch any commit by its SHA, and push. */
export async function answerGit(dir: string, pathInRepository: string, request: GitHubRequest): Promise<Answer> {
  const running = promisify(execFile)('git', [...SETTINGS, 'http-backend'], {
    encoding: 'buffer',
    maxBuffer: 2 ** 30,
    env: {
      ...gitEnvironment(),
      GIT_PROJECT_ROOT: dir,
      GIT_HTTP_EXPORT_ALL: '1',
      GIT_PROTOCOL: String(request.headers['git-protocol'] ?? ''),
      PATH_INFO: pathInRepository,
      QUERY_STRING: request.query.toString(),
      REQUEST_METHOD: request.method,
      CONTENT_TYPE: request.headers['content-type'] ?? '',
      CONTENT_LENGTH: String(request.body.length),
      HTTP_CONTENT_ENCODING: request.headers['content-encoding'] ?? '',
    },
  });
  // Git may answer without reading the body.
  running.child.stdin?.on('error', () => {}).end(request.body);
  const { stdout } = await running;
  const end = stdout.indexOf('\r\n\r\n');
  const lines = stdout.toString('utf8', 0, end).split('\r\n');
  const { Status = '200', ...headers } = Object.fromEntries(lines.map((line) => line.split(/: (.*)/, 2)));
  return { status: Number.parseInt(Status, 10), headers, body: stdout.subarray(end + 4) };
}

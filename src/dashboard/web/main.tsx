/** The owner's dashboard. */
import { render } from 'preact';
import type { ProjectView } from '../views.ts';
import { takeToken } from './api.ts';
import { useResource } from './hooks.ts';
import { useAddress } from './navigation.ts';
import { Empty } from './parts.tsx';
import { PipelinePage } from './pipeline-page.tsx';
import { PipelinesPage } from './pipelines-page.tsx';
import { RunPage } from './run-page.tsx';
import { RunsPage } from './runs-page.tsx';

const HEARTBEAT_MS = 2000;

function App() {
  const { pathname, searchParams: query } = useAddress();
  const [, section = '', part] = pathname.split('/');
  const name = part && decodeURIComponent(part);
  const { data: project, error } = useResource<ProjectView>('/api/project', { every: HEARTBEAT_MS });
  const isPipelines = section === 'pipelines';

  const view = () => {
    if (error?.status === 401)
      return (
        <Empty title="This browser is not signed in">
          Run <code>qanat ui</code> in the project, and open the link that it prints. This page then goes on by itself.
        </Empty>
      );
    if (isPipelines) return name ? <PipelinePage key={name} name={name} /> : <PipelinesPage />;
    return name ? <RunPage key={name} id={name} query={query} /> : <RunsPage query={query} />;
  };

  return (
    <>
      <header class="bar">
        <a class="brand" href="/">
          <img src="/assets/icon.svg" alt="" width="24" height="24" />
          Qanat
        </a>
        <nav aria-label="Sections">
          <a href="/" aria-current={isPipelines ? undefined : 'page'}>
            Runs
          </a>
          <a href="/pipelines" aria-current={isPipelines ? 'page' : undefined}>
            Pipelines
          </a>
        </nav>
        <span class="project clip">{project?.name}</span>
      </header>
      {error?.isOutage && (
        <p class="offline" role="status">
          Qanat does not answer. Trying again… If it was stopped, run <code>qanat ui</code>.
        </p>
      )}
      <main>{view()}</main>
    </>
  );
}

takeToken();
// A link that differs from the open page only in its token does not load the page again.
addEventListener('hashchange', () => takeToken() && location.reload());
render(<App />, document.body);

/** The page of an answer link. */
import { render } from 'preact';
import { useState } from 'preact/hooks';
import type { LinkView } from '../views.ts';
import { useResource, useTitle } from './hooks.ts';
import { Empty, Pending } from './parts.tsx';
import { QuestionForm } from './question.tsx';

const CHECK_MS = 5000;

function AnswerPage() {
  const path = `${location.pathname}/question`;
  const [isAnswered, setAnswered] = useState(false);
  const { data, error } = useResource<LinkView>(isAnswered ? undefined : path, { every: CHECK_MS });
  useTitle('A question');
  if (isAnswered) return <Empty title="Thank you">Your answer is recorded. You can close this page.</Empty>;
  if (error?.status === 410) return <Empty title="This question is closed">{error.message}</Empty>;
  if (!data) return <Pending error={error} />;
  return <QuestionForm question={data} path={path} asksName onAnswered={() => setAnswered(true)} />;
}

render(
  <main class="alone">
    <AnswerPage />
  </main>,
  document.body,
);

// Shows text that an agent wrote, which the page cannot trust.

import { Component, memo, type ReactNode } from 'react';
import ReactMarkdown, { type Components } from 'react-markdown';
import remarkGfm from 'remark-gfm';
import { safeText } from '../../src/core/safe-text.ts';

/** A longer text is shown plain, because the Markdown parser takes more than linear time on some input. */
const LONGEST_PARSED = 30_000;

const Heading = ({ children }: { children?: ReactNode }) => <p className="heading">{children}</p>;

/** Raw HTML is shown as it was written. An image is never loaded, and a link opens only when it is clicked. */
const COMPONENTS: Components = {
  a: ({ href, children }) => <ExternalLink href={href}>{children}</ExternalLink>,
  img: ({ src, alt }) => <ExternalLink href={src}>[image{alt && `: ${alt}`}]</ExternalLink>,
  input: ({ checked }) => (checked ? '☑' : '☐'),
  ...Object.fromEntries(['h1', 'h2', 'h3', 'h4', 'h5', 'h6'].map((name) => [name, Heading])),
};

export const Markdown = memo(({ text }: { text: string }) => {
  const plain = <PlainText text={text} />;
  if (text.length > LONGEST_PARSED) return plain;
  return (
    <ErrorBoundary fallback={plain}>
      <div className="prose">
        <ReactMarkdown remarkPlugins={[remarkGfm]} components={COMPONENTS}>
          {safeText(text)}
        </ReactMarkdown>
      </div>
    </ErrorBoundary>
  );
});

export function PlainText({ text }: { text: string }) {
  return <p className="plain">{safeText(text)}</p>;
}

export function Output({ text }: { text: string }) {
  return (
    <pre className="output" tabIndex={0}>
      {safeText(text).trimEnd()}
    </pre>
  );
}

function ExternalLink({ href = '', children }: { href?: string; children: ReactNode }) {
  if (!/^https?:\/\//i.test(href)) return <span title={href}>{children}</span>;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}

/** Shows `fallback` if its children throw, so that Markdown nested too deeply for the parser cannot break the page. */
class ErrorBoundary extends Component<{ fallback: ReactNode; children: ReactNode }> {
  override state = { failed: false };

  static getDerivedStateFromError() {
    return { failed: true };
  }

  override render() {
    return this.state.failed ? this.props.fallback : this.props.children;
  }
}

/** Every view has an address, and a link to another view does not load the page again. */
import { useEffect, useState } from 'preact/hooks';

export function navigate(href: string): void {
  const { pathname } = location;
  history.pushState(null, '', href);
  if (location.pathname !== pathname) scrollTo(0, 0);
  dispatchEvent(new PopStateEvent('popstate'));
}

function followLink(event: MouseEvent): void {
  const link = (event.target as Element).closest('a[href^="/"]');
  if (!link || event.button !== 0 || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  navigate(link.getAttribute('href') as string);
}

export function useAddress(): URL {
  const [href, setHref] = useState(location.href);
  useEffect(() => {
    const update = () => setHref(location.href);
    addEventListener('popstate', update);
    addEventListener('click', followLink);
    return () => {
      removeEventListener('popstate', update);
      removeEventListener('click', followLink);
    };
  }, []);
  return new URL(href);
}
